"""Tables of quality under named protocols, and of CFA identification."""
