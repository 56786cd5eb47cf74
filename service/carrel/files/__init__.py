"""Reading and listing the files of one jail, and describing their state. Nothing here knows the database.

`read_lines.py` is the tool `read_file`, and `list_entries.py` is `list_files`. Changes are in `operations/`.
"""
