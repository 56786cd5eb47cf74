"""Values as other applications store them: text that may not be valid, ids of any type, times in any unit."""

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
_ID_CHARS = 200
_UUID = re.compile(r"\{?([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})\}?", re.I)


def bytes_of(value: Any) -> bytes:
    """What is stored. Text that was not UTF-8 has been read with `surrogateescape`, and is put back."""
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False).encode(errors="surrogatepass")
    return b"" if value is None else str(value).encode()


def text_of(value: Any) -> str:
    """For people to read: what cannot be decoded becomes U+FFFD."""
    return "" if value is None else bytes_of(value).decode(errors="replace")


def label_of(value: Any) -> str | None:
    """A title or name as Carrel can store it, or None if it is blank."""
    text = text_of(value).replace("\0", " ")
    return text[:MAX_LABEL_CHARS] if text[:MAX_LABEL_CHARS].strip() else None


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
        return f"{text[: _ID_CHARS - 33]}…{short_digest(text, 32)}"
    return text if text.strip() else ""


def canonical(legacy_id: str) -> str:
    """A UUID in lower case and with dashes, however it was written. Any other id as it is."""
    uuid = _UUID.fullmatch(legacy_id)
    return "-".join(uuid.groups()).lower() if uuid else legacy_id


def is_distinctive(legacy_id: str) -> bool:
    """Whether an id is more than a number or a word, which two unrelated things may well share."""
    return not (legacy_id.isdecimal() or legacy_id.isalpha())


def spellings(legacy_id: str) -> list[str]:
    """The ways in which another program may have written an id, the canonical one first."""
    if not _UUID.fullmatch(legacy_id):
        return [legacy_id]
    usual = [canonical(legacy_id), canonical(legacy_id).replace("-", "")]
    return [*usual, *map(str.upper, usual), f"{{{usual[0]}}}", f"{{{usual[0].upper()}}}"]


def short_digest(text: str, length: int = 12) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:length]


def nanoseconds_of(value: Any) -> int | None:
    """A time since 1970, or None if it is none. A time without a zone is in UTC."""
    try:
        ns = _nanoseconds(value)
    except (ValueError, ArithmeticError):
        return None
    return ns if ns and abs(ns) < 1 << 63 else None


def milliseconds_of(value: Any) -> int | None:
    """As `nanoseconds_of`, for a column that is known to count in milliseconds."""
    if isinstance(value, int) and 0 <= value < 10**14:
        return value
    ns = nanoseconds_of(value)
    return ns and ns // 1_000_000


def _nanoseconds(value: Any) -> int | None:
    if isinstance(value, int):
        return _scaled(value)
    if isinstance(value, datetime):
        return (value.replace(tzinfo=value.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    if isinstance(value, date):
        return _nanoseconds(datetime(value.year, value.month, value.day))
    text = text_of(value).strip()
    if isinstance(value, float) or _NUMBER.fullmatch(text):
        return _scaled(Decimal(text))
    if not text:
        return None
    try:
        return _nanoseconds(datetime.fromisoformat(_ZONE_NAME.sub("", text)))
    except ValueError:
        return _nanoseconds(parsedate_to_datetime(text))


def _scaled(number: int | Decimal) -> int:
    """The unit shows in the size, for every time from 1973 to 2262."""
    if 2_415_020 < int(number) < 2_547_000:  # SQLite's julianday(), from 1900 on
        return round((number - _JULIAN_EPOCH) * 86_400_000) * 10**6
    for below, factor in ((10**11, 10**9), (10**14, 10**6), (10**17, 10**3)):
        if abs(int(number)) < below:
            return int(number * factor)
    return int(number)
