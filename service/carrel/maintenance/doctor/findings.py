"""The types for a problem in `carrel doctor`: a check yields a `Fault`, and the report shows a `DoctorFinding`."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from carrel.errors import CarrelError

FaultKind = Literal[
    "missing_folder",
    "unowned_folder",
    "leftover",
    "unfinished_delete",
    "wrong_count",
    "unrecorded_changes",
    "note_without_header",
    "missing_version",
    "unreadable",
    "damaged_database",
]


class Fault(NamedTuple):
    """Something that is wrong at a path, with the function that mends it if there is one."""

    kind: FaultKind
    path: Path
    detail: str
    remedy: str
    """What `mend` does or, where there is none, what the operator can do."""
    mend: Callable[[], object] | None = None


class DoctorFinding(TypedDict):
    """A fault as the report shows it."""

    kind: FaultKind
    path: str
    detail: str
    remedy: str
    fixable: bool
    fixed: bool


def mend_and_report(fault: Fault, fix: bool) -> DoctorFinding:
    """Mend the fault if `fix` is set and it can be mended, and return what the report says of it."""
    detail = fault.detail
    fixed = False
    if fix and fault.mend:
        try:
            fault.mend()
            fixed = True
        except (CarrelError, OSError) as error:
            detail += f" The fix failed: {cause_of(error)}"
    return DoctorFinding(
        kind=fault.kind,
        path=str(fault.path),
        detail=detail,
        remedy=fault.remedy,
        fixable=fault.mend is not None,
        fixed=fixed,
    )


def cause_of(error: CarrelError | OSError) -> str:
    return error.detail if isinstance(error, CarrelError) else f"{error.strerror}."
