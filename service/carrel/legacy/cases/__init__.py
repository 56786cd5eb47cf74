"""The case migration, which upgrades a case database and imports what it holds. Start at `migration.py`.

A case database is the SQLite file of an AionUi fork, with the tables `users`, `case_files`, `conversations`
and `messages`. Its version 10 gives each case a folder.
"""
