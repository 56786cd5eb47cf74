"""Migrating notes and cases into Carrel from other applications' databases. `docs/migrating.md` is the manual.

`notes/` and `cases/` are the two migrations, and `source/` reads the other database for them. The modules here
are what both need: matching users and sessions, the lock, and the reports.
"""

from carrel.legacy.cases.migration import migrate_cases
from carrel.legacy.notes.migration import migrate_notes
from carrel.legacy.reports import CasesReport, NotesReport

__all__ = ["CasesReport", "NotesReport", "migrate_cases", "migrate_notes"]
