"""The case migration: a case database gets folders, and its cases come in. Start at `migration.py`."""
