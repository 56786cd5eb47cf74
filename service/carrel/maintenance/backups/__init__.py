"""Backing up and restoring an installation.

`layout.py` says what a backup holds, `create_backup.py` writes one, and `restore_backup.py` reads one.
"""
