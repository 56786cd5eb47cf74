"""The notes migration: rows of a notes table become files under `Notes/`. Start at `migration.py`."""
