"""Writes a MIME message as text: its headers, its body, then its attachments.

The readers of EML and mbox call `parse` and then `write`. The reader of MSG has headers of its own, and uses
the functions for bodies and attachments.
"""

import base64
import io
import quopri
import re
from email.errors import CloseBoundaryNotFoundDefect, HeaderParseError, InvalidBase64LengthDefect
from email.generator import BytesGenerator
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from email.policy import Compat32
from functools import partial
from typing import cast

from carrel.documents import format_table
from carrel.documents.formats import html
from carrel.documents.formats.mail import plain_version, quotes, smime
from carrel.documents.formats.shared import pictures, text_marks
from carrel.documents.text_writer import TextWriter
from carrel.text.charsets import decode_declared
from carrel.text.encodings import HEAD

_ADDRESS_HEADERS = ("From", "Sender", "Reply-To", "To", "Cc", "Bcc")
_SHOWN_HEADERS = (
    *_ADDRESS_HEADERS,
    "Date",
    "Subject",
    *(f"Resent-{name}" for name in (*_ADDRESS_HEADERS, "Date")),
)
_ENCODED_WORDS = re.compile(r"=\?[^?\s]+\?[bBqQ]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bBqQ]\?[^?]*\?=)*")
_SUFFIXES = {"text/html": ".html", "text/calendar": ".ics"}
_LOST_HEADER = re.compile(r"^Content-Transfer-Encoding: *(base64|quoted)", re.IGNORECASE | re.MULTILINE)
_SIGNATURE_TYPES = ("pkcs7-signature", "pgp-signature")
_WEB_PAGE_RESOURCES = (
    "text/css",
    "font/",
    "application/font",
    "application/x-font",
    "image/svg",
    "javascript",
)
_OUTLOOK_PICTURE_NAME = re.compile(r"image\d{3}\.\w+")
_TNEF_SIGNATURE = b"\x78\x9f\x3e\x22"
_CUT_SHORT_DEFECTS = (CloseBoundaryNotFoundDefect, InvalidBase64LengthDefect)


class _TolerantPolicy(Compat32):
    """The email library's old policy, which here also decodes headers that hold raw bytes.

    The modern policy is several times slower, and raises on headers that mail programs show.
    """

    def header_fetch_parse(self, name: str, value: str) -> str:
        raw = value.encode(errors="surrogateescape")
        return value if raw.isascii() else decode_declared(raw, "cp1252", "cp1252").text


class _ExactGenerator(BytesGenerator):
    """Writes a message's content as it came. The library changes its line ends, even in a binary attachment."""

    def _write_lines(self, lines: str) -> None:
        self.write(lines)


def parse(data: bytes) -> Message:
    return BytesParser(Message, policy=_TolerantPolicy()).parsebytes(data)


def header_text(value: str) -> str:
    """Return a header's value on one line, with encoded words such as `=?utf-8?B?…?=` decoded."""

    def decoded(found: re.Match[str]) -> str:
        try:
            pieces = decode_header(found[0])
        except HeaderParseError:
            return found[0]
        return "".join(decode_declared(data, charset, "cp1252").text for data, charset in pieces)

    return text_marks.one_line(_ENCODED_WORDS.sub(decoded, text_marks.one_line(value)))


def write(message: Message, out: TextWriter) -> None:
    """Write a whole message: the headers that people read, its body and its attachments."""
    lines = [
        f"{name}: {header_text(value)}" for name in _SHOWN_HEADERS for value in message.get_all(name, [])
    ]
    if not lines and "Content-Type" not in message:  # no mail at all, but a text that starts like a header
        lines = [f"{name}: {value}" for name, value in message.items()]
    if lines:
        out.line("\n".join(lines) + "\n")
    write_content(message, out)


def write_content(message: Message, out: TextWriter) -> None:
    """Write a message's body and then its attachments, without its headers."""
    body = _BodyWriter(out, _style_sheets(message))
    written = body.write(message)
    has_text = bool(written.strip())
    for part in body.attachments:
        name_in_location = part.get("Content-Location", "").rpartition("/")[2]
        name = header_text(part.get_filename() or name_in_location)
        if part.get_content_type() in ("message/rfc822", "message/global"):
            inner = _forwarded_message(part)
            name = name or header_text(inner.get("Subject", ""))
            out.embed_message(name, partial(write, inner, out), partial(_as_eml, inner))
        else:
            is_inline = part.get_content_disposition() != "attachment"
            name = name or "unnamed" + _SUFFIXES.get(part.get_content_type(), "")
            charset = part.get_content_charset() if part.get_content_maintype() == "text" else None
            write_attachment(name, _payload(part), out, is_inline and has_text, charset)


def write_attachment(
    name: str, data: bytes, out: TextWriter, is_inline: bool, charset: str | None = None
) -> None:
    """Write one attached file. `is_inline` says that it stands within a body of text, as a signature's logo does."""
    # Forwarding turns logos into attachments, but leaves them the names that Outlook gave them.
    may_be_logo = is_inline or _OUTLOOK_PICTURE_NAME.fullmatch(name)
    if may_be_logo and pictures.is_small(data):
        out.line(text_marks.picture(name))
        pictures.read(data, out, name=name)
    elif name.lower().endswith(".rpmsg"):
        _write_encrypted_notice(out)
    elif charset and not format_table.has_suffix(name) and not format_table.kind_of_binary(data[:HEAD], name):
        out.embed(name, lambda: data, charset=charset)
    else:
        out.embed(name, lambda: data)
    if data.startswith(_TNEF_SIGNATURE):
        out.gap(
            "Outlook packed attachments into winmail.dat, so unpack that with a TNEF program, "
            "or ask for the mail again as HTML"
        )


def _style_sheets(message: Message) -> dict[str, bytes]:
    """The style sheets that a page saved as one file brings with it, by the last part of their address."""
    parts = (part for part in message.walk() if part.get_content_type() == "text/css")
    return {_last_segment(part.get("Content-Location", "")): _payload(part) for part in parts}


def _last_segment(address: str) -> str:
    return address.strip().rpartition("/")[2]


def _write_encrypted_notice(out: TextWriter) -> None:
    out.line("[Encrypted: the content opens only with its recipient's key, and was not read]")
    out.unread("sealed")


def write_smime(data: bytes, out: TextWriter) -> None:
    """Write what an S/MIME envelope holds if it is only signed, and else say that it is encrypted."""
    content = smime.signed_content(data)
    if content is None:
        _write_encrypted_notice(out)
    else:
        out.line("[Signed: the signature was not checked]")
        write_content(parse(content), out)


class _BodyWriter:
    """Writes a message's body, and collects its attachments."""

    def __init__(self, out: TextWriter, style_sheets: dict[str, bytes]) -> None:
        self._style_sheets = style_sheets
        self.attachments: list[Message] = []
        self._out = out

    def write(self, part: Message) -> str:
        """Write a part, or set it aside as an attachment. Returns the text that was written."""
        kind = part.get_content_type()
        if kind == "multipart/encrypted":
            _write_encrypted_notice(self._out)
        elif kind.endswith("pkcs7-mime"):
            write_smime(_payload(part), self._out)
        elif kind.endswith(_SIGNATURE_TYPES):
            self._out.line("[Signed: the signature was not checked]")
        elif kind.startswith("multipart/") and part.is_multipart():
            return self._write_multipart(part)
        elif kind.startswith("message/") and kind.endswith(("-status", "-notification", "-report")):
            fields = [field for block in _subparts(part) for field in block.items()]
            self._out.line("\n".join(f"{name}: {header_text(value)}" for name, value in fields))
        elif _is_body(part):
            return self._write_text_part(part)
        elif part.get_filename() or not any(word in kind for word in _WEB_PAGE_RESOURCES):
            self.attachments.append(part)
        return ""

    def _write_multipart(self, multipart: Message) -> str:
        parts = _subparts(multipart)
        self._report_if_cut_short(multipart)
        if multipart.get_content_subtype() != "alternative":
            return "".join([self.write(part) for part in parts])
        return self._write_alternatives(parts)

    def _write_alternatives(self, parts: list[Message]) -> str:
        """Write the richer versions of a body, and the plain one only where it differs."""
        plain = [part for part in parts if part.get_content_type() == "text/plain" and _is_body(part)]
        text = "".join([self.write(part) for part in parts if part not in plain])
        for part in plain:
            if text.strip():
                self._report_if_cut_short(part)
                write_differences(self._plain_text(part), text, self._out)
            else:
                text = self.write(part)
        return text

    def _write_text_part(self, part: Message) -> str:
        self._report_if_cut_short(part)
        if part.get_content_subtype() == "html":
            page = html.decode(_payload(part), self._out, part.get_content_charset())
            return html.write(page, self._out, self._style_sheet_at, quotes.mark_earlier_messages)
        text = self._plain_text(part)
        write_plain(text, self._out)
        return text

    def _style_sheet_at(self, address: str) -> bytes | None:
        return self._style_sheets.get(_last_segment(address))

    def _plain_text(self, part: Message) -> str:
        text = self._out.decode(_payload(part), part.get_content_charset())
        if part.defects and _LOST_HEADER.search(text):
            self._out.gap("its headers are damaged, so encoded parts were not decoded")
        if str(part.get_param("format")).lower() == "flowed":
            drop_space = str(part.get_param("delsp")).lower() == "yes"
            text = _join_flowed_lines(text, drop_space)
        return text

    def _report_if_cut_short(self, part: Message) -> None:
        if any(isinstance(defect, _CUT_SHORT_DEFECTS) for defect in part.defects):
            self._out.gap("the message is cut short")


def write_differences(plain: str, rich: str, out: TextWriter) -> None:
    """Write what a plain body says otherwise than the rich one, which has been written."""
    if differences := plain_version.what_differs(plain, rich):
        out.line("[The plain-text version, which differs]")
        write_plain(differences, out)


def write_plain(text: str, out: TextWriter) -> None:
    """Write a body in plain text, and report what is encrypted or encoded within it."""
    out.line("\n".join(quotes.mark_earlier_messages(text.rstrip().split("\n"))))
    if "-----BEGIN PGP MESSAGE-----" in text:
        _write_encrypted_notice(out)
    if re.search(r"^begin [0-7]{3} \S.*\nM", text, re.MULTILINE):
        out.gap("a uuencoded attachment was not decoded")


def _is_body(part: Message) -> bool:
    """Whether a part is text to be shown in place. A multipart without its boundaries is shown as it stands."""
    kind = part.get_content_type()
    is_text = kind in ("text/plain", "text/html") or kind.startswith("multipart/")
    return is_text and not part.get_filename() and part.get_content_disposition() != "attachment"


def _subparts(multipart: Message) -> list[Message]:
    return cast(list[Message], multipart.get_payload())


def _payload(part: Message) -> bytes:
    """Return a part's bytes, with base64 or quoted-printable undone."""
    if part.is_multipart():
        return b"".join(inner.as_bytes() for inner in _subparts(part))
    if "Content-Transfer-Encoding" in part:  # the library takes `base64 ` for no encoding at all
        part.replace_header("Content-Transfer-Encoding", part["Content-Transfer-Encoding"].strip())
    return cast(bytes, part.get_payload(decode=True))


def _forwarded_message(part: Message) -> Message:
    """Return the message that a part holds.

    The standard forbids encoding a forwarded message, so the library does not expect it. Programs do it anyway.
    """
    inner = _subparts(part)[0]
    encoding = part.get("Content-Transfer-Encoding", "").strip().lower()
    if encoding == "base64" and not inner.keys():
        return parse(base64.b64decode(_payload(inner) + b"=="))
    if encoding == "quoted-printable":
        return parse(quopri.decodestring(inner.as_bytes()))
    return inner


def _as_eml(message: Message) -> bytes:
    """Return a forwarded message as a file of its own, with its headers folded as they were."""
    contents = (part.get_payload() for part in message.walk() if not part.is_multipart())
    line_end = "\r\n" if any("\r\n" in content for content in contents) else "\n"
    policy = Compat32(max_line_length=None, mangle_from_=False, linesep=line_end)
    file = io.BytesIO()
    _ExactGenerator(file, policy=policy).flatten(message)
    return file.getvalue()


def _join_flowed_lines(text: str, drop_space: bool) -> str:
    """Undo `format=flowed`, where a line that ends in a space goes on in the next of the same depth of quoting."""
    lines: list[tuple[str, str]] = []
    for line in text.replace("\r\n", "\n").split("\n"):
        unquoted = line.lstrip(">")
        marks = line[: len(line) - len(unquoted)]
        words = unquoted.removeprefix(" ")
        last_marks, last_words = lines[-1] if lines else ("", "")
        is_signature_start = last_words == "-- "
        if last_marks == marks and last_words.endswith(" ") and not is_signature_start:
            lines.pop()
            words = (last_words[:-1] if drop_space else last_words) + words
        lines.append((marks, words))
    return "\n".join(f"{marks} {words}" if marks else words for marks, words in lines)
