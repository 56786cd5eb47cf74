"""Bringing notes and cases in from other applications' databases. `docs/admin.md` is the manual."""

from carrel.legacy.cases.migration import migrate_cases
from carrel.legacy.notes.migration import migrate_notes
from carrel.legacy.reports import CasesReport, NotesReport

__all__ = ["CasesReport", "NotesReport", "migrate_cases", "migrate_notes"]
