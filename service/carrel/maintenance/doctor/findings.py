"""A fault, and how to mend it."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from carrel.errors import CarrelError

Kind = Literal[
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
    kind: Kind
    path: Path
    detail: str
    remedy: str
    """What `mend` does or, where there is none, what the operator can do."""
    mend: Callable[[], object] | None = None


class Finding(TypedDict):
    kind: Kind
    path: str
    detail: str
    remedy: str
    fixable: bool
    fixed: bool


def settle(fault: Fault, fix: bool) -> Finding:
    detail, fixed = fault.detail, False
    if fix and fault.mend:
        try:
            fault.mend()
            fixed = True
        except (CarrelError, OSError) as error:
            detail += f" The fix failed: {cause_of(error)}"
    return Finding(
        kind=fault.kind,
        path=str(fault.path),
        detail=detail,
        remedy=fault.remedy,
        fixable=fault.mend is not None,
        fixed=fixed,
    )


def cause_of(error: CarrelError | OSError) -> str:
    return error.detail if isinstance(error, CarrelError) else f"{error.strerror}."
