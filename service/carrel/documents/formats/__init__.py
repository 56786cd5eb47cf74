"""One module for each format, with a `read(data, out)`. They are imported in the parser processes alone."""
