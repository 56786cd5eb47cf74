"""Converting the values that other applications store into the text, ids and times that Carrel needs.

A source's text may not be valid UTF-8, its ids may have any type, and its times any unit.
"""

import hashlib
import json
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime
from typing import Any

from carrel.db.stored_values import MAX_LABEL_CHARS

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NUMBER = re.compile(r"-?\d{1,20}(\.\d+)?")
_ZONE_NAME = re.compile(r"(?<=\d{4}) [A-Z]{3,5}( m=.*)?$| UTC$")  # as Go and Ruby print a time
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_JULIAN_EPOCH = Decimal("2440587.5")
_JULIAN_DAYS = range(2_415_021, 2_547_000)  # SQLite's julianday(), from 1900 on
_MS_PER_DAY = 86_400_000
NS_PER_MS = 10**6
_NS_LIMIT = 1 << 63
# A smaller number than each of these counts in that unit. That holds for every time from 1973 to 2262.
_SECONDS_BELOW = 10**11
_MILLISECONDS_BELOW = 10**14
_MICROSECONDS_BELOW = 10**17
_ID_CHARS = 200
_ID_DIGEST_CHARS = 32
_UUID = re.compile(r"\{?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})\}?", re.I)


def bytes_of(value: Any) -> bytes:
    """The bytes that are stored. Text that was read with `surrogateescape` gets its own bytes back."""
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False).encode(errors="surrogatepass")
    return b"" if value is None else str(value).encode()


def text_of(value: Any) -> str:
    """The value as text for people to read. What cannot be decoded becomes U+FFFD."""
    return "" if value is None else bytes_of(value).decode(errors="replace")


def label_of(value: Any) -> str | None:
    """A title or name as Carrel can store it, or None if it is blank."""
    label = text_of(value).replace("\0", " ")[:MAX_LABEL_CHARS]
    return label if label.strip() else None


def id_of(value: Any) -> str:
    """An id as text that any database stores and indexes. Different ids stay different. NULL is empty."""
    if value is None:
        return ""
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    text = value if isinstance(value, str) else bytes_of(value).decode(errors="surrogateescape")
    if _UNSTORABLE.search(text):
        text = bytes_of(value).hex()
    if len(text) > _ID_CHARS:
        ending = f"…{short_digest(text, _ID_DIGEST_CHARS)}"
        return text[: _ID_CHARS - len(ending)] + ending
    return text if text.strip() else ""


def canonical_id(legacy_id: str) -> str:
    """A UUID in lower case and with dashes, however it was written. Any other id as it is."""
    uuid = _UUID.fullmatch(legacy_id)
    return "-".join(uuid.groups()).lower() if uuid else legacy_id


def is_uuid(legacy_id: str) -> bool:
    """Whether an id has the form of a UUID, with or without dashes and braces."""
    return _UUID.fullmatch(legacy_id) is not None


def is_distinctive(legacy_id: str) -> bool:
    """Whether an id is more than a number or a word, which two unrelated things may well share."""
    return not (legacy_id.isdecimal() or legacy_id.isalpha())


def id_spellings(legacy_id: str) -> list[str]:
    """The ways in which another program may have written an id, the canonical one first."""
    if not is_uuid(legacy_id):
        return [legacy_id]
    dashed = canonical_id(legacy_id)
    bare = dashed.replace("-", "")
    braced = "{" + dashed + "}"
    return [dashed, bare, dashed.upper(), bare.upper(), braced, braced.upper()]


def short_digest(text: str, length: int = 12) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:length]


def nanoseconds_of(value: Any) -> int | None:
    """A time as nanoseconds since 1970, or None if the value is no time. Without a zone it is in UTC."""
    try:
        ns = _nanoseconds(value)
    except (ValueError, ArithmeticError):
        return None
    return ns if ns and abs(ns) < _NS_LIMIT else None


def milliseconds_of(value: Any) -> int | None:
    """As `nanoseconds_of`, for a column that is known to count in milliseconds."""
    if isinstance(value, int) and 0 <= value < _MILLISECONDS_BELOW:
        return value
    ns = nanoseconds_of(value)
    return ns and ns // NS_PER_MS


def _nanoseconds(value: Any) -> int | None:
    if isinstance(value, int):
        return _number_as_nanoseconds(value)
    if isinstance(value, datetime):
        since_epoch = value.replace(tzinfo=value.tzinfo or UTC) - _EPOCH
        return since_epoch // timedelta(microseconds=1) * 1000
    if isinstance(value, date):
        return _nanoseconds(datetime(value.year, value.month, value.day))
    text = text_of(value).strip()
    if isinstance(value, float) or _NUMBER.fullmatch(text):
        return _number_as_nanoseconds(Decimal(text))
    if not text:
        return None
    try:
        return _nanoseconds(datetime.fromisoformat(_ZONE_NAME.sub("", text)))
    except ValueError:
        return _nanoseconds(parsedate_to_datetime(text))


def _number_as_nanoseconds(number: int | Decimal) -> int:
    """Convert a number of days, seconds or finer units. Its size shows which it is."""
    if int(number) in _JULIAN_DAYS:
        return round((number - _JULIAN_EPOCH) * _MS_PER_DAY) * NS_PER_MS
    size = abs(int(number))
    if size < _SECONDS_BELOW:
        return int(number * 10**9)
    if size < _MILLISECONDS_BELOW:
        return int(number * 10**6)
    if size < _MICROSECONDS_BELOW:
        return int(number * 10**3)
    return int(number)
