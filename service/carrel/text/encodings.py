"""Turns bytes into text: decides whether a file is text, and in which encoding.

Reading, searching and editing all call `detect`, so they agree about every file. It takes a BOM at its word,
then tries UTF-8, and leaves any other encoding to one call of chardet. Mail and HTML, which declare their
charset, go through `charsets.py`. The helpers for line ends are here too.
"""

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

REPLACEMENT = "\ufffd"
_SURROGATES = re.compile("[\ud800-\udfff]")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_PRICE = re.compile(rb"(?<![^\s(,;:=\"'>|-])[\x80\xa3\xa5] ?[0-9]")
"""A word that starts with what Windows-1252 reads as €, £ or ¥, and goes on with a digit."""
_PDF_SIGNATURE = b"%PDF-"
_NEED_A_BOM = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_UNUSABLE_CODECS = ("idna", "raw-unicode", "utf-7", "charmap", "iso2022", "hz")
"""Python's codecs that are no character sets, or in which a line cannot be decoded on its own."""


@dataclass(frozen=True)
class Encoding:
    """How one file's text is stored, with the methods that decode and encode it."""

    name: str
    """The name that callers are shown."""
    codec: str
    """The name that Python knows it by."""
    bom: bytes = b""
    unit: int = 1
    """The bytes in one code unit."""
    guessed: bool = False
    cr: bool = False
    """Whether most lines end in a bare CR, as on old Macs. Only then does a bare CR end a line."""

    @property
    def errors(self) -> str:
        """The error handler under which stray bytes come back as they were."""
        return "surrogateescape" if self.unit == 1 else "surrogatepass"

    def decode(self, data: bytes) -> str:
        """Decode a file for editing, without its BOM.

        Stray bytes become lone surrogates, which `encode` turns back.
        """
        return data.removeprefix(self.bom).decode(self.codec, self.errors)

    def encode(self, text: str) -> bytes:
        """Encode a file, with its BOM. Raises UnicodeEncodeError if this encoding cannot hold the text."""
        return self.bom + text.encode(self.codec, self.errors)

    def show(self, data: bytes) -> str:
        """Decode bytes that come after the BOM, for a caller to read. Each stray byte becomes U+FFFD."""
        try:
            return data.decode(self.codec)
        except UnicodeDecodeError:
            return replace_surrogates(data.decode(self.codec, self._display_errors))

    def decoder(self) -> codecs.IncrementalDecoder:
        """A decoder for bytes that come in pieces. Pass what it gives through `replace_surrogates`."""
        return codecs.getincrementaldecoder(self.codec)(self._display_errors)

    @property
    def _display_errors(self) -> str:
        return "surrogateescape" if self.unit == 1 else "replace"


UTF8 = Encoding("utf-8", "utf-8")
WITH_BOM = (  # UTF-32's BOM starts with UTF-16's, so it comes first
    Encoding("utf-8-sig", "utf-8", codecs.BOM_UTF8),
    Encoding("utf-32-le", "utf-32-le", codecs.BOM_UTF32_LE, unit=4),
    Encoding("utf-32-be", "utf-32-be", codecs.BOM_UTF32_BE, unit=4),
    Encoding("utf-16-le", "utf-16-le", codecs.BOM_UTF16_LE, unit=2),
    Encoding("utf-16-be", "utf-16-be", codecs.BOM_UTF16_BE, unit=2),
)
BOMS = tuple(encoding.bom for encoding in WITH_BOM)
_UNCLEAN_STARTS = (_PDF_SIGNATURE, codecs.BOM_UTF8)


def detect(
    data: bytes, candidates: str, *, complete: bool = True, named: str | None = None
) -> Encoding | None:
    """Return the encoding of a file, or None if the file is binary.

    `candidates` says what a guess may choose from, in the form of the setting `encodings`. `named` is an
    encoding that the caller asks for, and is taken without looking. For a `complete` file,
    `encode(decode(data)) == data` is certain. Turn that off if `data` is only the start of one.
    """
    sample = data[:SAMPLE]
    encoding = _named_encoding(named, data) if named else _encoding_of(sample, candidates)
    if encoding is None:
        return None
    if complete and not _is_lossless(encoding, data):
        return None
    if b"\r" in sample:
        narrow = sample if encoding.unit == 1 else encoding.show(sample).encode()
        if ends_lines_with_cr(narrow):
            return replace(encoding, cr=True)
    return encoding


def by_bom(data: bytes) -> Encoding | None:
    """Return the encoding that the BOM at the start of `data` stands for, or None if there is no BOM."""
    if not data.startswith(BOMS):
        return None
    return next(encoding for encoding in WITH_BOM if data.startswith(encoding.bom))


def is_binary(head: bytes) -> bool:
    """Whether a file's first bytes rule out every encoding."""
    if encoding := by_bom(head):
        return "\0" in encoding.show(head[:HEAD])[:-1]
    return head.find(b"\0", 0, HEAD) >= 0 or head.startswith(_PDF_SIGNATURE)


def is_clean_utf8(data: bytes) -> bool:
    """Whether it is text in UTF-8 with no BOM and no stray byte: the commonest case, told quickly."""
    return not data.startswith(_UNCLEAN_STARTS) and data.find(b"\0", 0, HEAD) < 0 and is_valid_utf8(data)


def is_valid_utf8(data: bytes) -> bool:
    if data.isascii():
        return True
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def ends_lines_with_cr(data: bytes) -> bool:
    """Whether bare CRs outnumber line feeds."""
    return data.count(b"\r") - data.count(b"\r\n") > data.count(b"\n")


def usual_line_end(text: str) -> str:
    """Return the line end that most lines of the text have."""
    pairs = text.count("\r\n")
    feeds = text.count("\n")
    if text.count("\r") - pairs > feeds:
        return "\r"
    return "\r\n" if 2 * pairs > feeds else "\n"


def with_line_feeds(text: str, cr: bool) -> str:
    """Turn each line end into a line feed. `cr` is that of the file's `Encoding`."""
    text = text.replace("\r\n", "\n")
    return text.replace("\r", "\n") if cr else text


def replace_surrogates(text: str) -> str:
    """Turn lone surrogates into U+FFFD, so that any JSON encoder takes the text."""
    return text if text.isascii() else _SURROGATES.sub(REPLACEMENT, text)


def binary_file(path: str) -> CarrelError:
    """The error for a file that was asked for as text, and is binary."""
    return CarrelError(
        "binary_file",
        f"{quoted(path)} is not a text file: it holds NUL bytes or many control characters.",
        "If it is text all the same, pass `encoding`: utf-16-le for UTF-16 without a BOM, or utf-8 for a log "
        "with a stray NUL. Of archives only ZIP is read. Any file can be copied, moved and deleted.",
        for_programs=True,
    )


def _encoding_of(sample: bytes, candidates: str) -> Encoding | None:
    if is_binary(sample):
        return None
    if encoding := by_bom(sample):
        return encoding
    if _is_mostly_utf8(sample):
        return UTF8
    if image_type(sample):
        return None
    return _guess(sample, candidates)


def _is_mostly_utf8(sample: bytes) -> bool:
    """Whether it is UTF-8, but for a few stray bytes. Other encodings seldom pass for it by chance."""
    if is_valid_utf8(sample):
        return True
    is_whole_file = len(sample) < SAMPLE  # a full sample may end within a character
    text, bytes_read = codecs.utf_8_decode(sample, "ignore", is_whole_file)
    stray_bytes = bytes_read - len(text.encode())
    multibyte_characters = len(text) - len(text.encode("ascii", "ignore"))
    return multibyte_characters >= 2 * stray_bytes


def _guess(sample: bytes, candidates: str) -> Encoding | None:
    """Ask chardet for the encoding. It answers None for what it takes to be binary."""
    import chardet  # here, since loading it takes 0.2 s and most workspaces never need it

    # chardet scores only the first 16 KiB that it is given, so it is not given the file's ASCII beginning.
    # The line feed keeps it from taking the first letters for a file signature, as with "BMW" and a bitmap.
    evidence = b"\n" + sample[_end_of_ascii_lines(sample) :]
    options = {"prefer_superset": True, **_chardet_options(candidates)}
    name = chardet.detect(evidence, **options)["encoding"]
    if name and (price := _PRICE.search(evidence)) and not _reads_as_price(price[0], name):
        ranked = (each["encoding"] for each in chardet.detect_all(evidence, ignore_threshold=True, **options))
        name = next((other for other in ranked if other and _reads_as_price(price[0], other)), name)
    return Encoding(name.lower(), codecs.lookup(name).name, guessed=True) if name else None


def _reads_as_price(price: bytes, name: str) -> bool:
    """Whether an encoding has a currency's sign there. chardet knows letters, and takes `£450` for `Ł450`."""
    return any(sign in price.decode(name, "replace") for sign in "£¥€")


def _end_of_ascii_lines(sample: bytes) -> int:
    """Return where the first line that is not ASCII starts."""
    found = _NOT_ASCII.search(sample)
    return sample.rfind(b"\n", 0, found.start()) + 1 if found else 0


@cache
def _chardet_options(candidates: str) -> dict[str, Any]:
    """Turn the setting `encodings` into chardet's arguments: some of its eras, or else some encodings."""
    from chardet import EncodingEra

    names = candidates.upper().split(",")
    if all(name in EncodingEra.__members__ for name in names):
        eras = EncodingEra(sum({EncodingEra[name] for name in names}))
        return {"encoding_era": eras, "exclude_encodings": _NEED_A_BOM}
    return {"include_encodings": names, "no_match_encoding": names[0]}


def _named_encoding(name: str, data: bytes) -> Encoding:
    """Return the encoding that a caller has named, with the BOM that the file has for it, or refuse the name."""
    try:
        codec = codecs.lookup(name).name.removesuffix("-sig")
        for encoding in WITH_BOM:
            if encoding.codec.startswith(codec) and data.startswith(encoding.bom):
                return encoding
        if codec in ("utf-16", "utf-32"):
            codec += "-le"
        line_end = "\r\n".encode(codec)
    except (LookupError, ValueError):
        line_end = b""
    # Lines are found in the bytes, which leaves out EBCDIC.
    if line_end.replace(b"\0", b"") != b"\r\n" or codec.startswith(_UNUSABLE_CODECS):
        hint = "Name one such as utf-8, utf-16-le, windows-1252, cp850 or shift_jis."
        raise bad_argument("encoding", f"is {quoted(name, 40)}, which Carrel does not read.", hint)
    return Encoding(name.lower(), codec, unit=len(line_end) // 2)


def _is_lossless(encoding: Encoding, data: bytes) -> bool:
    try:
        return encoding.codec == "utf-8" or encoding.encode(encoding.decode(data)) == data
    except UnicodeError:
        return False
