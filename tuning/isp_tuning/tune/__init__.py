"""`isp tune`: a page on which to tune a pipeline on one raw."""
