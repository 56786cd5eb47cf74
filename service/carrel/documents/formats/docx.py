"""The text of a DOCX: a line for each paragraph or table row, then headers, footers, notes and comments.

It reads as the document does with all tracked changes accepted.
"""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, iterparse, parse

from carrel.documents.formats.wordml import Numbering, attribute, block_lines, name_of
from carrel.documents.refusals import UnreadableError
from carrel.documents.transcript import Transcript

OLE_MAGIC = b"\xd0\xcf\x11\xe0"
_NOTES = {"footnotes": "Footnote", "endnotes": "Endnote", "comments": "Comment"}


def read(data: bytes, out: Transcript) -> None:
    if data.startswith(OLE_MAGIC):
        raise UnreadableError("encrypted" if "EncryptedPackage".encode("utf-16-le") in data else "unknown")
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        # zipfile never gives more than a member claims to hold, so the claims can be trusted.
        out.unpack(sum(member.file_size for member in package.infolist()))
        if any(member.flag_bits & 1 for member in package.infolist()):
            raise UnreadableError("encrypted")
        main = _related(package, "").get("officeDocument", ["word/document.xml"])[0]
        parts = _related(package, main)
        styles, lists = (_roots(package, parts.get(kind, [])) for kind in ("styles", "numbering"))
        numbering = Numbering(styles, lists)
        has_text = False
        for lines in (_body(package, main, numbering), _margins(package, parts, numbering)):
            for line in lines:
                has_text = has_text or bool(line.strip())
                out.line(line)
        if not has_text and "image" in parts:
            raise UnreadableError("scanned")


def _body(package: zipfile.ZipFile, part: str, numbering: Numbering) -> Iterator[str]:
    """One block at a time, since the tree of a long document is many times its size."""
    above: list[Element] = []
    with _open_xml(package, part) as source:
        for event, element in iterparse(source, ("start", "end")):
            if event == "start":
                if not above and name_of(element) != "document":
                    raise UnreadableError("damaged")
                above.append(element)
                continue
            above.pop()
            if len(above) == 2:
                yield from block_lines(element, numbering)
                above[-1].remove(element)


def _margins(package: zipfile.ZipFile, parts: dict[str, list[str]], numbering: Numbering) -> Iterator[str]:
    for kind in ("header", "footer"):
        roots = _roots(package, sorted(parts.get(kind, [])))
        lines = dict.fromkeys(line.strip() for root in roots for line in block_lines(root, numbering))
        yield from (f"[{kind.title()}] {line}" for line in lines if line)
    for kind, label in _NOTES.items():
        for note in (note for root in _roots(package, parts.get(kind, [])) for note in root):
            for line in block_lines(note, numbering):
                if line.strip():
                    yield f"[{label} {attribute(note, 'id')}] {line.strip()}"


def _open_xml(package: zipfile.ZipFile, part: str) -> IO[bytes]:
    """The format allows no DTD, and one could only be there to blow up entities."""
    source = package.open(part)
    if b"<!DOCTYPE" in source.read(4096):
        raise UnreadableError("damaged")
    source.seek(0)
    return source


def _roots(package: zipfile.ZipFile, parts: list[str]) -> list[Element]:
    return [parse(_open_xml(package, part)).getroot() for part in parts]


def _related(package: zipfile.ZipFile, part: str) -> dict[str, list[str]]:
    """The parts in the package that `part` refers to, by the last word of the relationship's type."""
    folder, name = posixpath.split(part)
    members = {member.lower(): member for member in package.namelist()}
    index = members.get(posixpath.join(folder, "_rels", name + ".rels").lower())
    related: dict[str, list[str]] = {}
    for link in _roots(package, [index])[0] if index else ():
        target = posixpath.normpath(posixpath.join("/", folder, link.get("Target", ""))).lstrip("/")
        if member := members.get(target.lower()):
            related.setdefault(link.get("Type", "").rpartition("/")[2], []).append(member)
    return related
