"""A message in MIME: its headers, its body, then its attachments."""

import base64
import quopri
import re
from email.errors import CloseBoundaryNotFoundDefect, HeaderParseError, InvalidBase64LengthDefect
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32
from functools import partial
from typing import cast

from carrel.documents import charsets, format_table
from carrel.documents.formats import html
from carrel.documents.formats.mail import smime
from carrel.documents.formats.shared import pictures, text_marks
from carrel.documents.text_writer import TextWriter

_PEOPLE = ("From", "Sender", "Reply-To", "To", "Cc", "Bcc")
_HEADERS = (*_PEOPLE, "Date", "Subject", *(f"Resent-{name}" for name in (*_PEOPLE, "Date")))
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bBqQ]\?[^?]*\?=)*")
_SUFFIXES = {"text/html": ".html", "text/calendar": ".ics"}
_LOST_HEADER = re.compile(r"^Content-Transfer-Encoding: *(base64|quoted)", re.IGNORECASE | re.MULTILINE)
_SIGNATURES = ("pkcs7-signature", "pgp-signature")
_PAGE_FURNITURE = ("text/css", "font/", "application/font", "application/x-font", "image/svg", "javascript")
_WORD, _ADDRESS = re.compile(r"[^\W_]+"), re.compile(r"(?:https?|mailto|cid|tel):\S+")
_DAMAGE = (CloseBoundaryNotFoundDefect, InvalidBase64LengthDefect)


class _Policy(Compat32):
    """The modern policy is several times slower, and raises on headers that mail programs show."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        raw = value.encode(errors="surrogateescape")
        return value if raw.isascii() else charsets.decode(raw, "cp1252", "cp1252")[0]


def parse(data: bytes) -> Message:
    return BytesParser(Message, policy=_Policy()).parsebytes(data)


def header(value: str) -> str:
    def decoded(found: re.Match[str]) -> str:
        try:
            pieces = decode_header(found[0])
        except HeaderParseError:
            return found[0]
        return "".join(charsets.decode(data, charset, "cp1252")[0] for data, charset in pieces)

    return text_marks.one_line(_ENCODED_WORDS.sub(decoded, text_marks.one_line(value)))


def write(message: Message, out: TextWriter) -> None:
    lines = [f"{name}: {header(value)}" for name in _HEADERS for value in message.get_all(name, [])]
    if not lines and "Content-Type" not in message:  # no mail at all, but a text that starts like a header
        lines = [f"{name}: {value}" for name, value in message.items()]
    if lines:
        out.line("\n".join(lines) + "\n")
    write_content(message, out)


def write_content(message: Message, out: TextWriter) -> None:
    content = _Content(out)
    has_text = bool(content.write(message).strip())
    for part in content.attachments:
        name = header(part.get_filename() or part.get("Content-Location", "").rpartition("/")[2])
        if part.get_content_type() in ("message/rfc822", "message/global"):
            inner = _forwarded(part)
            out.within(name or header(inner.get("Subject", "")), partial(write, inner, out))
        else:
            is_inline = part.get_content_disposition() != "attachment"
            name = name or "unnamed" + _SUFFIXES.get(part.get_content_type(), "")
            charset = part.get_content_charset() if part.get_content_maintype() == "text" else None
            attach(name, _bytes(part), out, is_inline and has_text, charset)


def attach(name: str, data: bytes, out: TextWriter, is_inline: bool, charset: str | None = None) -> None:
    """`is_inline` says that it stands within a body of text, as the logo in a signature does."""
    # Forwarding turns logos into attachments, but leaves them the names that Outlook gave them.
    may_be_logo = is_inline or re.fullmatch(r"image\d{3}\.\w+", name)
    if may_be_logo and pictures.is_small(data):
        pictures.show(data, out, name)
    elif name.lower().endswith(".rpmsg"):
        sealed(out)
    elif charset and not format_table.has_suffix(name) and not format_table.kind_of(data[:8192], name):
        out.embed(name, lambda: out.decode(data, charset).encode())
    else:
        out.embed(name, lambda: data)


def sealed(out: TextWriter) -> None:
    out.line("[Encrypted: the content opens only with its recipient's key, and was not read]")
    out.unread("sealed")


def unwrap(data: bytes, out: TextWriter) -> None:
    """Write what an S/MIME envelope holds, if it is only signed."""
    if (content := smime.signed_content(data)) is None:
        sealed(out)
    else:
        out.line("[Signed: the signature was not checked]")
        write_content(parse(content), out)


class _Content:
    """Writes a message's body, and collects its attachments."""

    def __init__(self, out: TextWriter) -> None:
        self.attachments: list[Message] = []
        self._out = out

    def write(self, part: Message) -> str:
        """Returns the text that was written."""
        kind = part.get_content_type()
        if kind == "multipart/encrypted":
            sealed(self._out)
        elif kind.endswith("pkcs7-mime"):
            unwrap(_bytes(part), self._out)
        elif kind.endswith(_SIGNATURES):
            self._out.line("[Signed: the signature was not checked]")
        elif kind.startswith("multipart/") and part.is_multipart():
            return self._write_parts(part)
        elif kind.startswith("message/") and kind.endswith(("-status", "-notification", "-report")):
            self._out.line("\n".join(f"{k}: {header(v)}" for each in _parts(part) for k, v in each.items()))
        elif _is_body(part):
            return self._write_body(part)
        elif part.get_filename() or not any(word in kind for word in _PAGE_FURNITURE):
            self.attachments.append(part)
        return ""

    def _write_parts(self, whole: Message) -> str:
        parts = _parts(whole)
        if any(isinstance(defect, _DAMAGE) for defect in whole.defects):
            self._out.gap("the message is cut short")
        if whole.get_content_subtype() != "alternative":
            return "".join([self.write(part) for part in parts])
        plain = [part for part in parts if part.get_content_type() == "text/plain" and _is_body(part)]
        text = "".join([self.write(part) for part in parts if part not in plain])
        for part in plain:  # it mostly repeats the richer version, but nothing holds it to that
            other = charsets.decode(_bytes(part), part.get_content_charset(), "cp1252")[0]
            if not text.strip():
                text = self.write(part)
            elif _says_more(other, text):
                self._out.line("[The plain-text version, which differs]")
                self.write(part)
        return text

    def _write_body(self, part: Message) -> str:
        data, charset = _bytes(part), part.get_content_charset()
        if any(isinstance(defect, _DAMAGE) for defect in part.defects):
            self._out.gap("the message is cut short")
        if part.get_content_subtype() == "html":
            return html.write(html.source(data, self._out, charset), self._out)
        text = self._out.decode(data, charset)
        if part.defects and _LOST_HEADER.search(text):
            self._out.gap("its headers are damaged, so encoded parts were not decoded")
        if str(part.get_param("format")).lower() == "flowed":
            text = _unflowed(text, str(part.get_param("delsp")).lower() == "yes")
        write_plain(text, self._out)
        return text


def write_plain(text: str, out: TextWriter) -> None:
    out.line(text.rstrip())
    if "-----BEGIN PGP MESSAGE-----" in text:
        sealed(out)
    if re.search(r"^begin [0-7]{3} \S.*\nM", text, re.MULTILINE):
        out.gap("a uuencoded attachment was not decoded")


def _is_body(part: Message) -> bool:
    """A multipart without its boundaries is shown as it stands."""
    kind = part.get_content_type()
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    return is_text and not part.get_filename() and part.get_content_disposition() != "attachment"


def _parts(whole: Message) -> list[Message]:
    return cast(list[Message], whole.get_payload())


def _bytes(part: Message) -> bytes:
    if part.is_multipart():
        return b"".join(each.as_bytes() for each in _parts(part))
    if "Content-Transfer-Encoding" in part:  # the library takes `base64 ` for no encoding at all
        part.replace_header("Content-Transfer-Encoding", part["Content-Transfer-Encoding"].strip())
    return cast(bytes, part.get_payload(decode=True))


def _forwarded(part: Message) -> Message:
    """The standard forbids encoding a forwarded message, so the library does not expect it. Programs do it."""
    inner = _parts(part)[0]
    encoding = part.get("Content-Transfer-Encoding", "").strip().lower()
    if encoding == "base64" and not inner.keys():
        return parse(base64.b64decode(_bytes(inner) + b"=="))
    if encoding == "quoted-printable":
        return parse(quopri.decodestring(inner.as_bytes()))
    return inner


def _says_more(plain: str, rich: str) -> bool:
    """Whether it has a figure that the other lacks, or more than a few such words."""
    words = set(_WORD.findall(_ADDRESS.sub("", plain).lower()))
    more = words - set(_WORD.findall(rich.lower()))
    return len(more) > len(words) / 5 or any(word.isdecimal() and len(word) > 2 for word in more)


def _unflowed(text: str, drop_space: bool) -> str:
    """In `format=flowed`, a line that ends in a space goes on in the next one of the same depth of quoting."""
    lines: list[tuple[str, str]] = []
    for line in text.replace("\r\n", "\n").split("\n"):
        words = line.lstrip(">")
        quotes, words = line[: len(line) - len(words)], words.removeprefix(" ")
        if lines and lines[-1][0] == quotes and lines[-1][1].endswith(" ") and lines[-1][1] != "-- ":
            before = lines.pop()[1]
            words = (before[:-1] if drop_space else before) + words
        lines.append((quotes, words))
    return "\n".join(f"{quotes} {words}" if quotes else words for quotes, words in lines)
