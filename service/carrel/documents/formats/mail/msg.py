"""An Outlook message: a compound file with a folder of numbered properties for it and for each attachment."""

import io
import re
import struct
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from functools import partial

import compressed_rtf
import olefile

from carrel.documents import charsets
from carrel.documents.formats import html, rtf
from carrel.documents.formats.mail import mime
from carrel.documents.formats.shared import text_marks
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

_CLASS, _SUBJECT, _TRANSPORT_HEADERS, _REPLY_TO = 0x001A, 0x0037, 0x007D, 0x0050
_SENT, _DELIVERED, _START, _END = 0x0039, 0x0E06, 0x0060, 0x0061
_PLAIN, _RTF, _HTML = 0x1000, 0x1009, 0x1013
_BODY_CODE_PAGE, _CODE_PAGE = 0x3FDE, 0x3FFD
# A person is a name, then addresses, the best first.
_AUTHOR, _SENDER, _RECIPIENT = (0x0042, 0x5D02, 0x0065), (0x0C1A, 0x5D01, 0x0C1F), (0x3001, 0x39FE, 0x3003)
_ROLE, _ROLES = 0x0C15, {"To": (1, 0x0E04), "Cc": (2, 0x0E03), "Bcc": (3, 0x0E02)}
_CONTENT, _CONTENT_ID, _FILE_NAMES = 0x3701, 0x3712, (0x3707, 0x3704, 0x3001)
_LOST_IN_PLAIN = re.compile(rb"\\(strike|trowd)\b")
_FOLDER_OF_CONTENT = "__substg1.0_3701000D"
_CODECS = {
    65001: "utf-8",
    20127: "ascii",
    20866: "koi8-r",
    51932: "euc-jp",
    51949: "euc-kr",
    54936: "gb18030",
}
_CODECS |= {28590 + part: f"iso8859-{part}" for part in range(1, 16)}
_CODECS |= dict.fromkeys((50220, 50221, 50222), "iso2022-jp")


class _Item:
    """The message, or one of its recipients or attachments."""

    def __init__(self, file: olefile.OleFileIO, path: list[str], header: int, codec: str = "cp1252") -> None:
        self._file, self._path = file, path
        node = file.root
        for name in path:
            node = node.kids_dict[name.lower()]
        self._names: dict[str, object] = node.kids_dict
        fixed = self._stream("__properties_version1.0")[header:]
        whole = fixed[: len(fixed) // 16 * 16]
        self._numbers: dict[int, int] = {
            key: value & 0xFFFFFFFF if kind == 3 else value
            for kind, key, value in struct.iter_unpack("<HH4xQ", whole)
        }
        self._codec = self.codec(_CODE_PAGE) or self.codec(_BODY_CODE_PAGE) or codec

    def number(self, key: int) -> int:
        return self._numbers.get(key, 0)

    def codec(self, key: int) -> str | None:
        return _CODECS.get(page, f"cp{page}") if (page := self.number(key)) else None

    def binary(self, key: int) -> bytes:
        return self._stream(f"__substg1.0_{key:04x}0102")

    def text(self, key: int) -> str:
        if wide := self._stream(f"__substg1.0_{key:04x}001f"):
            return wide.decode("utf-16-le", "replace").rstrip("\0")
        narrow = self._stream(f"__substg1.0_{key:04x}001e").rstrip(b"\0")
        return charsets.decode(narrow, self._codec, "cp1252")[0] if narrow else ""

    def time(self, key: int) -> str:
        moment = datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=self.number(key) // 10**7)
        return format_datetime(moment) if self.number(key) else ""

    def person(self, keys: tuple[int, ...]) -> str:
        """Exchange's own addresses, which start `/O=`, mean nothing to a reader."""
        name, *addresses = (self.text(key) for key in keys)
        address = next((each for each in addresses if "@" in each), "")
        return f"{name} <{address}>" if name and address not in name else name or address

    def children(self, prefix: str) -> list["_Item"]:
        names = sorted(name for name in self._names if name.startswith(prefix))
        return [_Item(self._file, [*self._path, name], 8, self._codec) for name in names]

    def message(self) -> "_Item | None":
        """The message that this attachment is."""
        path = [*self._path, _FOLDER_OF_CONTENT]
        is_message = self._file.exists([*path, "__properties_version1.0"])
        return _Item(self._file, path, 24, self._codec) if is_message else None

    def _stream(self, name: str) -> bytes:
        return self._file.openstream([*self._path, name]).read() if name in self._names else b""


def read(data: bytes, out: TextWriter) -> None:
    file = olefile.OleFileIO(io.BytesIO(data))
    _write(_Item(file, [], 32), out)
    if any("incomplete" in issue or "out of range" in issue for _, issue in file.parsing_issues):
        out.gap("the message is cut short")


def _write(message: _Item, out: TextWriter) -> None:
    out.line(
        "".join(
            f"{name}: {text_marks.one_line(value)}\n" for name, value in _headers(message).items() if value
        )
    )
    kind = message.text(_CLASS).lower()
    if kind.startswith(("ipm.contact", "ipm.task", "ipm.appointment", "ipm.schedule", "ipm.distlist")):
        out.gap("the fields of this Outlook item, such as a place or a phone number, were not read")
    has_text = _write_body(message, out)
    for attachment in message.children("__attach_version1.0_"):
        name = next(filter(None, map(attachment.text, _FILE_NAMES)), "")
        data = attachment.binary(_CONTENT)
        if inner := attachment.message():
            out.within(name or inner.text(_SUBJECT), partial(_write, inner, out))
        elif not data:  # a link to a file elsewhere, or an object of another program
            out.within(name, _refuse)
        elif "smime.multipartsigned" in kind:
            mime.write_content(mime.parse(data), out)
        elif "smime" in kind:
            mime.unwrap(data, out)
        else:
            mime.attach(name, data, out, has_text and bool(attachment.text(_CONTENT_ID)))


def _headers(message: _Item) -> dict[str, str]:
    """Those that it arrived with fill in for the properties, and alone know the sender's time zone."""
    arrived = mime.parse(message.text(_TRANSPORT_HEADERS).lstrip().encode())
    author, sender = message.person(_AUTHOR), message.person(_SENDER)
    headers = {"From": author or sender, "Sender": sender if author not in ("", sender) else ""}
    headers["Reply-To"] = message.text(_REPLY_TO)
    recipients = message.children("__recip_version1.0_")
    for name, (role, shown) in _ROLES.items():
        people = [each.person(_RECIPIENT) for each in recipients if each.number(_ROLE) & 3 == role]
        headers[name] = ", ".join(people) or message.text(shown)
    for name, value in headers.items():
        if "@" not in value:
            headers[name] = mime.header(arrived.get(name, "")) or value
    headers["Date"] = arrived.get("Date") or message.time(_SENT) or message.time(_DELIVERED)
    headers["Subject"] = message.text(_SUBJECT)
    return headers | {"Start": message.time(_START), "End": message.time(_END)}


def _write_body(message: _Item, out: TextWriter) -> bool:
    """The richest version, since the plain one loses tables and struck words. Returns whether it has text."""
    page = message.text(_HTML) or html.source(message.binary(_HTML), out, message.codec(_BODY_CODE_PAGE))
    if page and html.write(page, out).strip():
        return True
    plain = message.text(_PLAIN)
    try:
        rich = compressed_rtf.decompress(packed) if (packed := message.binary(_RTF)) else b""
        if rich and (not plain.strip() or _LOST_IN_PLAIN.search(rich)):
            rtf.read(rich.rstrip(b"\0"), out)
            return True
    except Exception:  # the library raises nothing narrower, and the attachments are still to be read
        out.gap("the formatted body is damaged")
    mime.write_plain(plain, out)
    return bool(plain.strip())


def _refuse() -> None:
    raise UnreadableError("unknown")
