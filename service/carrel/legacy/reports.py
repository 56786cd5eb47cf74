"""What a migration tells its caller: progress while it runs, and then a report of counts, problems and warnings."""

from collections.abc import Callable
from dataclasses import dataclass, field

from typing_extensions import TypedDict

from carrel.errors import CarrelError, from_os_error

Progress = Callable[[int, int | None], None]
"""Called with the steps done and the steps in all."""


def no_progress(done: int, total: int | None) -> None:
    """The `Progress` of a caller that does not watch."""


class MigrationError(CarrelError):
    """An error whose hint already says how to go on, so that `migrating` leaves the hint as it is."""


def as_carrel_error(error: CarrelError | OSError) -> CarrelError:
    return from_os_error(error) if isinstance(error, OSError) else error


# A problem or a warning. `id` is that of the row, table, user or session that it is about.
class Finding(TypedDict):
    id: str
    cause: str


class _CollectsFindings:
    """The methods that both reports have. Each declares the fields itself, in the order in which it prints them."""

    failed: int
    problems: list[Finding]
    warnings: list[Finding]

    def fail(self, row_id: str, cause: str) -> None:
        self.failed += 1
        self.problems.append(Finding(id=row_id, cause=cause))

    def warn(self, row_id: str, cause: str) -> None:
        self.warnings.append(Finding(id=row_id, cause=cause))


@dataclass
class NotesReport(_CollectsFindings):
    """Counts of rows. After a dry run, `written` is how many a real run would write."""

    found: int = 0
    written: int = 0
    unchanged: int = 0
    orphaned: int = 0
    failed: int = 0
    verified: int = 0
    changed_in_carrel: int = 0
    """Those of the verified that were since edited, moved or deleted through Carrel."""
    restored: int = 0
    decommissioned: bool = False
    dry_run: bool = False
    table: str = ""
    mapping: dict[str, str | None] = field(default_factory=dict)
    archive: str | None = None
    """The name of the table's archive, in the data directory's `archives/`."""
    problems: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    deleted: int = 0
    """Those of the found that their application hides. They go to `Deleted notes/`."""
    moved: int = 0
    """Those that an earlier run had put in another workspace or folder. They are not among the written."""
    users_created: list[str] = field(default_factory=list)


@dataclass
class CasesReport(_CollectsFindings):
    """The result of a case migration: counts of what was new to Carrel or, after a dry run, would be."""

    from_version: int
    to_version: int
    dry_run: bool = False
    users: int = 0
    cases: int = 0
    adopted: int = 0
    """Those of the cases whose folder was there already."""
    sessions: int = 0
    messages: int = 0
    failed: int = 0
    backup: str | None = None
    old_folders: list[str] = field(default_factory=list)
    problems: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
