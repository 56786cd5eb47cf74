"""Reads an Outlook message (MSG): its headers, its body, then its attachments.

The file is an OLE compound file. The message, each recipient and each attachment has a folder in it, which
holds numbered properties. `_PropertyFolder` reads one such folder.
"""

import io
import re
import struct
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import format_datetime
from functools import partial
from typing import NamedTuple

import compressed_rtf
import olefile

from carrel.documents.formats import html, rtf
from carrel.documents.formats.mail import mime, quotes
from carrel.documents.formats.shared import text_marks
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter
from carrel.text.charsets import decode_declared


class _PersonProperties(NamedTuple):
    name: int
    addresses: tuple[int, ...]
    """The best first."""


class _RecipientHeader(NamedTuple):
    name: str
    recipient_type: int
    summary: int
    """The message's property that lists these recipients' names."""


# The numbers of a message's properties.
_MESSAGE_CLASS = 0x001A
_SUBJECT = 0x0037
_TRANSPORT_HEADERS = 0x007D
_REPLY_TO = 0x0050
_SENT_TIME = 0x0039
_DELIVERY_TIME = 0x0E06
_START_TIME = 0x0060
_END_TIME = 0x0061
_PLAIN_BODY = 0x1000
_RTF_BODY = 0x1009
_HTML_BODY = 0x1013
_BODY_CODE_PAGE = 0x3FDE
_CODE_PAGE = 0x3FFD
_AUTHOR = _PersonProperties(0x0042, (0x5D02, 0x0065))
_SENDER = _PersonProperties(0x0C1A, (0x5D01, 0x0C1F))
_RECIPIENT_HEADERS = (
    _RecipientHeader("To", 1, 0x0E04),
    _RecipientHeader("Cc", 2, 0x0E03),
    _RecipientHeader("Bcc", 3, 0x0E02),
)
# Those of a recipient.
_RECIPIENT = _PersonProperties(0x3001, (0x39FE, 0x3003))
_RECIPIENT_TYPE = 0x0C15
_RECIPIENT_TYPE_MASK = 3
# Those of an attachment.
_CONTENT = 0x3701
_CONTENT_ID = 0x3712
_FILE_NAMES = (0x3707, 0x3704, 0x3001)

# Properties of a fixed size share one stream. Its header's length depends on what the folder is.
_FIXED_PROPERTIES = "__properties_version1.0"
_FIXED_PROPERTY = struct.Struct("<HH4xQ")
_INT32_TYPE = 3
_MESSAGE_HEADER_BYTES = 32
_ATTACHED_MESSAGE_HEADER_BYTES = 24
_CHILD_HEADER_BYTES = 8
_ATTACHED_MESSAGE_FOLDER = "__substg1.0_3701000D"

_WINDOWS_EPOCH = datetime(1601, 1, 1, tzinfo=UTC)
_TICKS_PER_SECOND = 10**7
_OTHER_ITEM_CLASSES = ("ipm.contact", "ipm.task", "ipm.appointment", "ipm.schedule", "ipm.distlist")
_LOST_IN_PLAIN = re.compile(rb"\\(strike|trowd)\b")
_CHARSETS = {
    65001: "utf-8",
    20127: "ascii",
    20866: "koi8-r",
    51932: "euc-jp",
    51949: "euc-kr",
    54936: "gb18030",
    **{28590 + part: f"iso8859-{part}" for part in range(1, 16)},
    **dict.fromkeys((50220, 50221, 50222), "iso-2022-jp"),
}
"""The Windows code pages whose name is not `cp` and their number."""


class _PropertyFolder:
    """The properties of the message, or of one of its recipients or attachments."""

    def __init__(
        self, file: olefile.OleFileIO, path: list[str], header_bytes: int, outer_charset: str = "cp1252"
    ) -> None:
        self._file = file
        self._path = path
        node = file.root
        for name in path:
            node = node.kids_dict[name.lower()]
        self._entries: dict[str, object] = node.kids_dict
        self._numbers = _fixed_properties(self._stream(_FIXED_PROPERTIES)[header_bytes:])
        self._charset = self.charset(_CODE_PAGE) or self.charset(_BODY_CODE_PAGE) or outer_charset

    def number(self, key: int) -> int:
        return self._numbers.get(key, 0)

    def charset(self, key: int) -> str | None:
        """Name the charset of a property that holds a code page."""
        code_page = self.number(key)
        return _CHARSETS.get(code_page, f"cp{code_page}") if code_page else None

    def binary(self, key: int) -> bytes:
        return self._stream(f"__substg1.0_{key:04x}0102")

    def text(self, key: int) -> str:
        """Read a text, which is stored in UTF-16 or else in the folder's code page."""
        if wide := self._stream(f"__substg1.0_{key:04x}001f"):
            return wide.decode("utf-16-le", "replace").rstrip("\0")
        narrow = self._stream(f"__substg1.0_{key:04x}001e").rstrip(b"\0")
        return decode_declared(narrow, self._charset, "cp1252").text if narrow else ""

    def time(self, key: int) -> str:
        """Read a time, in the form of a mail's `Date`."""
        ticks = self.number(key)
        return (
            format_datetime(_WINDOWS_EPOCH + timedelta(seconds=ticks // _TICKS_PER_SECOND)) if ticks else ""
        )

    def person(self, keys: _PersonProperties) -> str:
        """Read a person as `name <address>`. Exchange's own addresses, which start `/O=`, are left out."""
        name = self.text(keys.name)
        address = next((text for text in map(self.text, keys.addresses) if "@" in text), "")
        if name and address not in name:
            return f"{name} <{address}>"
        return name or address

    def children(self, prefix: str) -> list["_PropertyFolder"]:
        """Open the folders within this one whose names start with `prefix`."""
        names = sorted(name for name in self._entries if name.startswith(prefix))
        return [
            _PropertyFolder(self._file, [*self._path, name], _CHILD_HEADER_BYTES, self._charset)
            for name in names
        ]

    def attached_message(self) -> "_PropertyFolder | None":
        """Open the message that this attachment is, if it is one."""
        path = [*self._path, _ATTACHED_MESSAGE_FOLDER]
        if not self._file.exists([*path, _FIXED_PROPERTIES]):
            return None
        return _PropertyFolder(self._file, path, _ATTACHED_MESSAGE_HEADER_BYTES, self._charset)

    def _stream(self, name: str) -> bytes:
        return self._file.openstream([*self._path, name]).read() if name in self._entries else b""


def _fixed_properties(data: bytes) -> dict[int, int]:
    whole_entries = data[: len(data) - len(data) % _FIXED_PROPERTY.size]
    return {
        key: value & 0xFFFFFFFF if value_type == _INT32_TYPE else value
        for value_type, key, value in _FIXED_PROPERTY.iter_unpack(whole_entries)
    }


def read(data: bytes, out: TextWriter) -> None:
    file = olefile.OleFileIO(io.BytesIO(data))
    _write_message(_PropertyFolder(file, [], _MESSAGE_HEADER_BYTES), out)
    if any("incomplete" in issue or "out of range" in issue for _, issue in file.parsing_issues):
        out.gap("the message is cut short")


def _write_message(message: _PropertyFolder, out: TextWriter) -> None:
    headers = [
        f"{name}: {text_marks.one_line(value)}\n" for name, value in _headers(message).items() if value
    ]
    out.line("".join(headers))
    message_class = message.text(_MESSAGE_CLASS).lower()
    if message_class.startswith(_OTHER_ITEM_CLASSES):
        out.gap("the fields of this Outlook item, such as a place or a phone number, were not read")
    has_text = _write_body(message, out)
    for attachment in message.children("__attach_version1.0_"):
        name = _name_of(attachment)
        data = attachment.binary(_CONTENT)
        if inner := attachment.attached_message():
            name = name or inner.text(_SUBJECT)
            out.embed_message(name, partial(_write_message, inner, out), partial(_as_eml, inner, out))
        elif not data:  # a link to a file elsewhere, or an object of another program
            out.embed(name, _refuse_as_unknown)
        elif "smime.multipartsigned" in message_class:
            mime.write_content(mime.parse(data), out)
        elif "smime" in message_class:
            mime.write_smime(data, out)
        else:
            is_inline = has_text and bool(attachment.text(_CONTENT_ID))
            mime.write_attachment(name, data, out, is_inline)


def _headers(message: _PropertyFolder) -> dict[str, str]:
    """Make a mail's headers from the properties.

    The headers that it arrived with fill in for missing addresses, and alone know the sender's time zone.
    """
    arrived_with = mime.parse(message.text(_TRANSPORT_HEADERS).lstrip().encode())
    author = message.person(_AUTHOR)
    sender = message.person(_SENDER)
    headers = {
        "From": author or sender,
        "Sender": sender if author and author != sender else "",
        "Reply-To": message.text(_REPLY_TO),
    }
    recipients = message.children("__recip_version1.0_")
    for header in _RECIPIENT_HEADERS:
        people = [
            recipient.person(_RECIPIENT)
            for recipient in recipients
            if recipient.number(_RECIPIENT_TYPE) & _RECIPIENT_TYPE_MASK == header.recipient_type
        ]
        headers[header.name] = ", ".join(people) or message.text(header.summary)
    for name, value in headers.items():
        if "@" not in value:
            headers[name] = mime.header_text(arrived_with.get(name, "")) or value
    headers["Date"] = arrived_with.get("Date") or message.time(_SENT_TIME) or message.time(_DELIVERY_TIME)
    headers["Subject"] = message.text(_SUBJECT)
    headers["Start"] = message.time(_START_TIME)
    headers["End"] = message.time(_END_TIME)
    return headers


def _write_body(message: _PropertyFolder, out: TextWriter) -> bool:
    """Write the richest body, since the plain one loses tables and struck words. Returns whether it has text."""
    plain = message.text(_PLAIN_BODY)
    if page := _html_body(message, out):
        written = html.write(page, out, rewrite=quotes.mark_earlier_messages)
        if written.strip():
            mime.write_differences(plain, written, out)
            return True
    try:
        compressed = message.binary(_RTF_BODY)
        rich = compressed_rtf.decompress(compressed) if compressed else b""
        if rich and (not plain.strip() or _LOST_IN_PLAIN.search(rich)):
            rtf.read(rich.rstrip(b"\0"), out, rewrite=quotes.mark_earlier_messages)
            return True
    except Exception:  # the library raises nothing narrower, and the attachments are still to be read
        out.gap("the formatted body is damaged")
    mime.write_plain(plain, out)
    return bool(plain.strip())


def _as_eml(message: _PropertyFolder, out: TextWriter) -> bytes:
    """Make a mail of an attached message, which is no file of its own."""
    return _as_mime(message, out).as_bytes()


def _as_mime(message: _PropertyFolder, out: TextWriter) -> EmailMessage:
    mail = EmailMessage()
    for header, value in _headers(message).items():
        if value:
            mail[header] = text_marks.one_line(value)
    page = _html_body(message, out)
    plain = message.text(_PLAIN_BODY)
    mail.set_content(plain)
    if page:
        mail.add_alternative(page, subtype="html")
    for attachment in message.children("__attach_version1.0_"):
        name = text_marks.one_line(_name_of(attachment))
        if inner := attachment.attached_message():
            mail.add_attachment(_as_mime(inner, out), filename=name or None)
        elif data := attachment.binary(_CONTENT):
            mail.add_attachment(data, "application", "octet-stream", filename=name or None)
        else:
            notice = f"[Left out: the attachment {name}, which is a link or an object of another program]"
            mail.add_attachment(notice, disposition="inline")
    if not page and (compressed := message.binary(_RTF_BODY)):
        rich = compressed_rtf.decompress(compressed).rstrip(b"\0")
        if not plain.strip() or _LOST_IN_PLAIN.search(rich):
            mail.add_attachment(rich, "application", "rtf", filename="body.rtf")
    return mail


def _name_of(attachment: _PropertyFolder) -> str:
    return next(filter(None, map(attachment.text, _FILE_NAMES)), "")


def _html_body(message: _PropertyFolder, out: TextWriter) -> str:
    page = message.text(_HTML_BODY)
    return page or html.decode(message.binary(_HTML_BODY), out, message.charset(_BODY_CODE_PAGE))


def _refuse_as_unknown() -> bytes:
    raise UnreadableError("unknown")
