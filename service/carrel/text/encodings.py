"""The one decoder: whether bytes are text, and in which encoding."""

import codecs
import re
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from carrel.errors import CarrelError, bad_argument, quoted
from carrel.images import image_type

HEAD = 8192
"""A NUL among this many first bytes makes a file binary. A later one is damage in a text file."""
SAMPLE = 8 << 20
"""The encoding is told from this many first bytes, so that every tool agrees on a huge file too."""

_SURROGATES = re.compile("[\ud800-\udfff]")
_ASCII = bytes(range(128))
_PDF = b"%PDF-"
_NO_CHARACTER_SETS = ("idna", "raw-unicode", "utf-7", "charmap", "iso2022", "hz")


@dataclass(frozen=True)
class Encoding:
    name: str
    """As shown to callers."""
    codec: str
    bom: bytes = b""
    unit: int = 1
    """The bytes in one code unit."""
    guessed: bool = False
    cr: bool = False
    """Most lines end in a bare CR, as on old Macs. Only then does a bare CR end a line."""

    @property
    def errors(self) -> str:
        """The error handler under which stray bytes come back as they were."""
        return "surrogateescape" if self.unit == 1 else "surrogatepass"

    def decode(self, data: bytes) -> str:
        """The text without its BOM. Stray bytes become lone surrogates, which `encode` turns back."""
        return data.removeprefix(self.bom).decode(self.codec, self.errors)

    def encode(self, text: str) -> bytes:
        """The bytes with their BOM. Raises UnicodeEncodeError if this encoding cannot hold the text."""
        return self.bom + text.encode(self.codec, self.errors)

    def show(self, data: bytes) -> str:
        """Bytes from behind the BOM as text for a caller: each stray byte is U+FFFD."""
        try:
            return data.decode(self.codec)
        except UnicodeDecodeError:
            return replace_surrogates(data.decode(self.codec, self._showing))

    def decoder(self) -> codecs.IncrementalDecoder:
        """For bytes that come in pieces. Pass what it gives through `shown`."""
        return codecs.getincrementaldecoder(self.codec)(self._showing)

    @property
    def _showing(self) -> str:
        return "surrogateescape" if self.unit == 1 else "replace"


UTF8 = Encoding("utf-8", "utf-8")
_MARKED = (  # UTF-32's BOM starts with UTF-16's, so it comes first
    Encoding("utf-8-sig", "utf-8", codecs.BOM_UTF8),
    Encoding("utf-32-le", "utf-32-le", codecs.BOM_UTF32_LE, 4),
    Encoding("utf-32-be", "utf-32-be", codecs.BOM_UTF32_BE, 4),
    Encoding("utf-16-le", "utf-16-le", codecs.BOM_UTF16_LE, 2),
    Encoding("utf-16-be", "utf-16-be", codecs.BOM_UTF16_BE, 2),
)
BOMS = tuple(encoding.bom for encoding in _MARKED)
_NOT_CLEAN = (_PDF, codecs.BOM_UTF8)


def detect(
    data: bytes, candidates: str, *, complete: bool = True, named: str | None = None
) -> Encoding | None:
    """The encoding of a file, or None if it is binary. Turn `complete` off for the start of one.

    `candidates` is the setting `encodings`. For a complete file, `encode(decode(data)) == data`.
    `named` is a caller's `encoding`, which is taken in place of looking.
    """
    sample = data[:SAMPLE]
    if named:
        encoding: Encoding | None = _named(named, data)
    elif is_binary(data):
        return None
    else:
        encoding = by_bom(data) or (UTF8 if _is_utf8(sample) else _guess(sample, candidates))
    if encoding is None or (complete and not _lossless(encoding, data)):
        return None
    if 13 in sample and ends_lines_with_cr(sample if encoding.unit == 1 else encoding.show(sample).encode()):
        return replace(encoding, cr=True)
    return encoding


def ends_lines_with_cr(data: bytes) -> bool:
    return data.count(b"\r") - data.count(b"\r\n") > data.count(b"\n")


def is_binary(head: bytes) -> bool:
    """Whether a file's first bytes rule out every encoding."""
    if encoding := by_bom(head):
        return "\0" in encoding.show(head[:HEAD])[:-1]
    return head.find(0, 0, HEAD) >= 0 or head.startswith(_PDF)


def is_clean_utf8(data: bytes) -> bool:
    """Whether it is text in UTF-8 with no BOM and no stray byte: the commonest case, told quickly."""
    return not data.startswith(_NOT_CLEAN) and data.find(0, 0, HEAD) < 0 and is_valid_utf8(data)


def is_valid_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def usual_line_end(text: str) -> str:
    pairs, feeds = text.count("\r\n"), text.count("\n")
    return "\r" if text.count("\r") - pairs > feeds else "\r\n" if 2 * pairs > feeds else "\n"


def with_line_feeds(text: str, cr: bool) -> str:
    """Each line end as a line feed. `cr` is that of the file's `Encoding`."""
    text = text.replace("\r\n", "\n")
    return text.replace("\r", "\n") if cr else text


def replace_surrogates(text: str) -> str:
    """Text that any JSON encoder takes: lone surrogates become U+FFFD."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def binary_file(path: str) -> CarrelError:
    return CarrelError(
        "binary_file",
        f"{quoted(path)} is not a text file: it holds NUL bytes or many control characters.",
        "If it is text all the same, pass `encoding`: utf-16-le for UTF-16 without a BOM, or utf-8 for a log "
        "with a stray NUL. Of archives only ZIP is read. Any file can be copied, moved and deleted.",
        for_programs=True,
    )


def by_bom(data: bytes) -> Encoding | None:
    if not data.startswith(BOMS):
        return None
    return next(encoding for encoding in _MARKED if data.startswith(encoding.bom))


def _named(name: str, data: bytes) -> Encoding:
    try:
        codec = codecs.lookup(name).name.removesuffix("-sig")
        for marked in _MARKED:
            if marked.codec.startswith(codec) and data.startswith(marked.bom):
                return marked
        codec += "-le" * (codec in ("utf-16", "utf-32"))
        line_end = "\r\n".encode(codec)
    except (LookupError, ValueError):
        line_end = b""
    # Lines are found in the bytes, which leaves out EBCDIC and Python's codecs that are no character sets.
    if line_end.replace(b"\0", b"") != b"\r\n" or codec.startswith(_NO_CHARACTER_SETS):
        hint = "Name one such as utf-8, utf-16-le, windows-1252, cp850 or shift_jis."
        raise bad_argument("encoding", f"is {quoted(name, 40)}, which Carrel does not read.", hint)
    return Encoding(name.lower(), codec, unit=len(line_end) // 2)


def _is_utf8(sample: bytes) -> bool:
    """Whether it is UTF-8, but for a few stray bytes. Other encodings seldom pass for it by chance."""
    if sample.isascii():
        return True
    try:
        text, used = codecs.utf_8_decode(sample, "strict", False)
    except UnicodeDecodeError:
        text = sample.decode(errors="ignore")
        strays = len(sample) - len(kept := text.encode())
        return len(text) - len(kept) + len(kept.translate(None, _ASCII)) >= 2 * strays
    # A single last byte after plain ASCII is more likely the end of `café` than half a character.
    return len(sample) - used != 1 or not text.isascii() or len(sample) == SAMPLE


def _guess(sample: bytes, candidates: str) -> Encoding | None:
    import chardet  # here, since loading it takes 0.2 s and most workspaces never need it

    if image_type(sample):
        return None
    # Plain lines say nothing of the encoding, and a page of them would drown out the others.
    telling = b"".join(b"\n" + line for line in sample.split(b"\n") if not line.isascii())
    name = chardet.detect(telling, prefer_superset=True, **_choice(candidates))["encoding"]
    return Encoding(name.lower(), codecs.lookup(name).name, guessed=True) if name else None


@cache
def _choice(candidates: str) -> dict[str, Any]:
    """The setting as chardet takes it: some of its eras, or else some encodings."""
    from chardet import EncodingEra

    names = candidates.upper().split(",")
    if all(name in EncodingEra.__members__ for name in names):
        return {"encoding_era": EncodingEra(sum({EncodingEra[name] for name in names}))}
    return {"include_encodings": names, "no_match_encoding": names[0]}


def _lossless(encoding: Encoding, data: bytes) -> bool:
    try:
        return encoding.codec == "utf-8" or encoding.encode(encoding.decode(data)) == data
    except UnicodeError:
        return False
