"""Reading a mail as `email` does with `policy.default`. It also stands for `email.utils`, `.parser` and the like."""

import base64
import re
from datetime import datetime, timedelta, timezone
from typing import Any

default = None
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_ZONES = {"UT": 0, "UTC": 0, "GMT": 0, "Z": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5}
_ZONES.update({"MST": -7, "MDT": -6, "PST": -8, "PDT": -7})
_DATE = (
    r"(\d{1,2})[ -]+([A-Za-z]{3})[a-z]*[ -]+(\d{2,4}),?\s+(\d{1,2}):(\d\d)(?::(\d\d))?\s*([-+]\d{4}|[A-Z]+)?"
)
_WORD = r"=\?([^?*]+)[^?]*\?([bBqQ])\?([^?]*)\?="
_WINDOWS_1252 = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ"
_WESTERN = ("iso-8859-1", "latin1", "latin-1", "windows-1252", "cp1252")


class Message:
    def __init__(self, data: bytes) -> None:
        data = data.replace(b"\r\n", b"\n")
        head, _, self._body = (b"\n" + data).partition(b"\n\n")
        self._headers: list[tuple[str, str]] = []
        for line in re.sub(r"\n(?=[ \t])", "", _text(head, "utf-8")).split("\n"):
            name, colon, value = line.partition(":")
            if colon and " " not in name:
                self._headers.append((name, value.strip()))

    def __getitem__(self, name: str) -> Any:
        return self.get(name)

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None

    def get(self, name: str, failobj: Any = None) -> Any:
        return self.get_all(name, [failobj])[0]

    def get_all(self, name: str, failobj: Any = None) -> Any:
        return [_header(key, value) for key, value in self._headers if key.lower() == name.lower()] or failobj

    def keys(self) -> list[str]:
        return [name for name, _ in self._headers]

    def items(self) -> list[tuple[str, str]]:
        return [(name, _header(name, value)) for name, value in self._headers]

    def get_param(self, name: str, failobj: Any = None, header: str = "content-type") -> Any:
        pieces = re.findall(
            rf'(?i);\s*{name}(?:\*\d+)?(\*?)\s*=\s*(?:"([^"]*)"|([^;\s]*))', self.get(header, "")
        )
        value = "".join([quoted or bare for _, quoted, bare in pieces])
        if pieces and pieces[0][0] and value.count("'") > 1:
            charset, _, escaped = value.split("'", 2)
            return _text(_unescaped(escaped.encode(), b"%"), charset)
        return value or failobj

    def get_content_type(self) -> str:
        return str(self.get("content-type", "text/plain")).split(";")[0].strip().lower()

    def get_content_maintype(self) -> str:
        return self.get_content_type().split("/")[0]

    def get_content_charset(self, failobj: Any = None) -> Any:
        return self.get_param("charset", "").lower() or failobj

    def get_content_disposition(self) -> Any:
        return self.get("content-disposition", "").split(";")[0].strip().lower() or None

    def get_filename(self, failobj: Any = None) -> Any:
        return self.get_param("filename", None, "content-disposition") or self.get_param("name", failobj)

    def is_attachment(self) -> bool:
        return bool(self.get_content_disposition() == "attachment")

    def is_multipart(self) -> bool:
        return self.get_content_maintype() == "multipart" or self.get_content_type() == "message/rfc822"

    def iter_parts(self) -> list[Any]:
        if self.get_content_maintype() != "multipart":
            return [Message(self._body)] if self.is_multipart() else []
        pieces = (b"\n" + self._body).split(b"\n--" + self.get_param("boundary", "").encode())
        starts = [piece.partition(b"\n") for piece in pieces[1:]]
        return [Message(rest) for first, _, rest in starts if not first.startswith(b"--")]

    def walk(self) -> list[Any]:
        return [self, *[inner for part in self.iter_parts() for inner in part.walk()]]

    def iter_attachments(self) -> list[Any]:
        return [part for part in self.iter_parts() if part.is_attachment() or part.get_filename()]

    def get_body(self, preferencelist: Any = ("html", "plain")) -> Any:
        for kind in preferencelist:
            if self.get_content_type() == "text/" + kind and not self.is_attachment():
                return self
            for part in self.iter_parts() if self.get_content_maintype() == "multipart" else []:
                body = part.get_body((kind,))
                if body is not None:
                    return body
        return None

    def get_payload(self, i: Any = None, decode: bool = False) -> Any:
        if self.is_multipart():
            parts = self.iter_parts()
            if decode:
                return None
            return parts if i is None else parts[i]
        if not decode:
            return _text(self._body, self.get_content_charset("utf-8"))
        encoding = self.get("content-transfer-encoding", "").lower()
        if encoding == "base64":
            return base64.b64decode(b"".join(self._body.split()) + b"==")
        if encoding == "quoted-printable":
            return _unescaped(self._body.replace(b"=\n", b""), b"=")
        return self._body

    def get_content(self) -> Any:
        if self.get_content_type() == "message/rfc822":
            return Message(self._body)
        data = self.get_payload(decode=True)
        return (
            _text(data, self.get_content_charset("utf-8")) if self.get_content_maintype() == "text" else data
        )


class BytesParser:
    def __init__(self, policy: Any = None) -> None:
        self.policy = policy

    def parse(self, file: Any) -> Message:
        return message_from_file(file)

    def parsebytes(self, data: Any) -> Message:
        return message_from_bytes(data)

    def parsestr(self, text: Any) -> Message:
        return message_from_bytes(text)


def message_from_bytes(data: Any, policy: Any = None) -> Message:
    return Message(data.encode() if isinstance(data, str) else data)


def message_from_file(file: Any, policy: Any = None) -> Message:
    return message_from_bytes(file.read())


Parser = BytesParser
message_from_string = message_from_bytes
message_from_binary_file = message_from_file


def parseaddr(address: Any) -> tuple[str, str]:
    return [*getaddresses([address or ""]), ("", "")][0]


def getaddresses(values: Any) -> list[tuple[str, str]]:
    pairs = []
    for each in re.findall(r'(?:"(?:[^"\\]|\\.)*"|\([^)]*\)|[^,])+', ",".join(values)):
        named = re.match(r"(.*)<([^<>]*)>", each)
        if named:
            pairs.append((named.group(1).strip().strip('"').replace('\\"', '"'), named.group(2).strip()))
        elif each.strip():
            address, _, comment = each.strip().partition("(")
            pairs.append((comment.rstrip(")"), address.strip()))
    return pairs


def parsedate_to_datetime(text: Any) -> datetime:
    found = re.search(_DATE, text or "")
    if not found or found.group(2).lower() not in _MONTHS:
        raise ValueError(f'Invalid date value or format "{text}"')
    day, month, written_year, hour, minute, second, zone = found.groups()
    year = int(written_year)
    if year < 100:
        year += 1900 if year > 68 else 2000
    offset = None
    if zone in _ZONES:
        offset = timezone(timedelta(hours=_ZONES[zone]))
    elif zone and zone[0] in "+-" and zone != "-0000":
        offset = timezone(timedelta(hours=int(zone[:3]), minutes=int(zone[0] + zone[3:])))
    month_number = _MONTHS.index(month.lower()) + 1
    return datetime(year, month_number, int(day), int(hour), int(minute), int(second or 0), tzinfo=offset)


def _header(name: str, value: str) -> str:
    """A header's text. In one of addresses, a name that turns out to have a comma is put in quotes."""
    if name.lower() in ("from", "to", "cc", "bcc", "reply-to", "sender"):
        for phrase in re.findall(r'[^,<>"]*=\?[^,<>"]*(?=<)', value):
            if "," in _decoded(phrase):
                value = value.replace(phrase.strip(), f'"{_decoded(phrase.strip())}"')
    return _decoded(value)


def _decoded(value: str) -> str:
    value = re.sub(r"(?<=\?=)\s+(?==\?)", "", value)
    for word in re.finditer(_WORD, value):
        charset, encoding, text = word.groups()
        data = _unescaped(text.replace("_", " ").encode(), b"=")
        if encoding in "bB":
            data = base64.b64decode(text + "==")
        value = value.replace(word.group(0), _text(data, charset))
    return value


def _unescaped(data: bytes, sign: bytes) -> bytes:
    first, *pieces = data.split(sign)
    unescaped = [first]
    for piece in pieces:
        digits = piece[:2].decode("ascii", "replace")
        is_escape = re.fullmatch("[0-9A-Fa-f]{2}", digits)
        unescaped.append(bytes.fromhex(digits) + piece[2:] if is_escape else sign + piece)
    return b"".join(unescaped)


def _text(data: bytes, charset: str) -> str:
    if charset.lower() in _WESTERN:
        return "".join([_WINDOWS_1252[byte - 128] if 128 <= byte < 160 else chr(byte) for byte in data])
    return data.decode("utf-8" if charset.lower() in ("", "us-ascii") else charset, "replace")
