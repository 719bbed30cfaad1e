"""The built-in stages. Each registers through an entry point, as another package's would."""
