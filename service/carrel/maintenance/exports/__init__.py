"""Taking one case or lone session to another installation, with its history, sessions and messages.

`records.py` is the format. `exporter.py` makes an export, and `importer.py` makes a workspace of one.
"""
