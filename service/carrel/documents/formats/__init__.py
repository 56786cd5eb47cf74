"""The readers: a module or package for each format in `format_table.py`.

Each has a function `read(data, out)`, which takes a file's bytes and writes its text to a `TextWriter`. They
are imported in the parser processes alone.
"""
