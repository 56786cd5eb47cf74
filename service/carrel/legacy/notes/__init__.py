"""The notes migration, which turns each row of a notes table into a file under `Notes/`. Start at `migration.py`.

The ledger (`ledger.py`) records which file each row became. That is what lets a run be repeated, verified and
corrected.
"""
