"""The types of the answers about exports and imports."""

from typing_extensions import TypedDict

from carrel.results.cases import Case, Session
from carrel.results.files import Skipped

NOT_CARRIED = (
    "Tokens, shared links and connected applications do not travel. Make new ones.",
    "Members do not travel. The import and all its sessions belong to whoever imports it.",
    "References to other cases do not travel. Set them again.",
    "An admin's limits and hold do not travel.",
    "Idempotency keys do not travel, so a request that is repeated here is carried out again.",
)


class ImportReport(TypedDict):
    not_carried: list[str]
    """What no export holds, as sentences."""
    notes: list[str]
    """What else differs from the original, as sentences."""
    skipped: list[Skipped]
    """The paths that the original has and the export has not."""
    session_ids: dict[str, str]
    """Each session's new id, by the id that it had."""


class ImportedCase(Case, ImportReport):
    pass


class ImportedSession(Session, ImportReport):
    pass
