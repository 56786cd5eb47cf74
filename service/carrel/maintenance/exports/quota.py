"""Whether an export fits this installation's limits. Its declared sizes are checked before it is unpacked."""

from carrel.change.quota import Usage
from carrel.errors import CarrelError
from carrel.maintenance.exports import records
from carrel.maintenance.exports.content_index import ContentIndex
from carrel.maintenance.exports.records import Sizes
from carrel.settings import KIB, MIB, Settings

_RECORDS_ALLOWANCE = 64 * MIB
"""What records may take beyond a quota, which counts only the content that they describe."""
MOST_SESSIONS = 100_000
"""An import's last transaction updates each session's row, while SQLite's other writers wait."""
_HISTORY_PER_RECORD_BYTE = 32
_ESCAPED_FACTOR = 3  # what writing text as ASCII adds at most
_WRAPPING_BYTES = 3 * KIB  # around each member of the tar, apart from its path
_VERSIONS_FACTOR = 20
_VALUES_PER_PATH = 16
_VALUES_ALLOWANCE = 500_000
_MOST_EXPANSION = 50_000  # a huge file of zeros comes to less than half of this


def require_fit(settings: Settings, sizes: Sizes) -> None:
    """Refuse an export whose files, history or messages are past what one workspace may hold."""
    if sorted(sizes.parts) != sorted(records.PARTS):
        raise records.damaged("its header does not list the parts of an export")
    if refusal := Usage().refusal(settings, Usage(sizes.bytes, sizes.files, sizes.folders)):
        raise CarrelError(
            "quota_exceeded",
            f"The export has {sizes.bytes} bytes in {sizes.files} files and {sizes.folders} folders. {refusal.detail}",
            "Ask the operator for a larger quota, or export less.",
            **refusal.extra,
        )
    if sizes.parts[records.SESSIONS] > _RECORDS_ALLOWANCE:
        raise too_many_sessions()
    of_talk = sizes.parts[records.SESSIONS] + sizes.parts[records.MESSAGES]
    if of_talk > _ESCAPED_FACTOR * message_limit(settings) + _RECORDS_ALLOWANCE:
        raise too_many_messages(settings)
    kept = sizes.parts[records.CONTENT_BYTES]
    of_records = sum(sizes.parts.values()) - of_talk - kept
    if kept > settings.history_bytes or of_records > records_allowance(settings):
        raise too_much_history(settings)


def require_content_fits(settings: Settings, index: ContentIndex) -> None:
    """Refuse by the content that is really to be kept, which an import adds to: links' targets, and safe manifests."""
    if index.stored_bytes > settings.history_bytes:
        raise too_much_history(settings)


def records_allowance(settings: Settings) -> int:
    """The bytes that history's records may take, and so may one checkpoint's list of paths."""
    return (
        _RECORDS_ALLOWANCE
        + settings.max_workspace_files * KIB
        + settings.history_bytes // _HISTORY_PER_RECORD_BYTE
    )


def most_manifest_values(settings: Settings) -> int:
    """The JSON values that a checkpoint's list of paths may have. Parsed, each takes far more room than its text."""
    folders = settings.max_workspace_folders or settings.max_workspace_files
    return _VALUES_PER_PATH * (settings.max_workspace_files + folders) + _VALUES_ALLOWANCE


def message_limit(settings: Settings) -> int:
    return settings.max_message_bytes or settings.max_workspace_bytes


def most_bytes_of_versions(settings: Settings, sizes: Sizes) -> int:
    """What all kept versions may come to, once each is put together from the parts that they share."""
    by_quota = _VERSIONS_FACTOR * (settings.max_workspace_bytes + settings.history_bytes)
    by_size = _MOST_EXPANSION * (sizes.parts[records.CONTENT] + sizes.parts[records.CONTENT_BYTES])
    return min(by_quota, by_size) + _RECORDS_ALLOWANCE


def longest_stream(settings: Settings, sizes: Sizes) -> int:
    """The most bytes that an export of these sizes can have."""
    for_each_path = _WRAPPING_BYTES + 2 * settings.max_path_bytes
    paths = sizes.files + sizes.folders
    return sizes.bytes + sum(sizes.parts.values()) + paths * for_each_path + _RECORDS_ALLOWANCE


def too_many_sessions() -> CarrelError:
    return CarrelError(
        "too_large",
        f"An import takes {MOST_SESSIONS} sessions, with {_RECORDS_ALLOWANCE} bytes of names and `extra`. "
        "Nothing was imported.",
        "Move the whole installation with a backup.",
    )


def too_many_messages(settings: Settings) -> CarrelError:
    return CarrelError(
        "quota_exceeded",
        f"The export's messages are past the limit of {message_limit(settings):d} bytes. Nothing was imported.",
        "Ask the operator to raise CARREL_MAX_MESSAGE_BYTES.",
        limit=int(message_limit(settings)),
        limit_of="message_bytes",
    )


def too_much_history(settings: Settings) -> CarrelError:
    return CarrelError(
        "quota_exceeded",
        f"The export's history is past the limit of {settings.history_bytes:d} bytes of content, or "
        f"of {records_allowance(settings)} bytes of records. Nothing was imported.",
        "Ask the operator to raise CARREL_HISTORY_BYTES, or have the history pruned before it is exported.",
        limit=int(settings.history_bytes),
        limit_of="history_bytes",
    )
