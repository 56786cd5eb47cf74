"""Reads an EPUB: its title and authors, then its chapters in reading order. Each chapter is HTML."""

from functools import partial
from xml.etree.ElementTree import Element

from carrel.documents.formats import html
from carrel.documents.formats.shared.package import Package, resolve
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

_METADATA_LABELS = {
    "title": "Title",
    "creator": "Author",
    "publisher": "Publisher",
    "description": "Description",
}
_ENCRYPTION = "META-INF/encryption.xml"


def read(data: bytes, out: TextWriter) -> None:
    package = Package(data, out)
    index_name = package.xml("META-INF/container.xml").findall(".//{*}rootfile")[0].attrib["full-path"]
    index = package.xml(index_name)
    chapters = _chapters(index, index_name)
    # Fonts are often scrambled in a book whose text is not, so only the chapters count.
    if not _encrypted_parts(package).isdisjoint(chapters):
        raise UnreadableError("sealed")
    for name, label in _METADATA_LABELS.items():
        for entry in index.iterfind("{*}metadata/{*}" + name):
            if entry.text:
                out.line(f"{label}: {entry.text.strip()}")
    for chapter in chapters:
        if chapter in package:
            source = html.decode(package.read(chapter), out)
            html.write(source, out, fetch=partial(_packed_file, package, chapter))
        else:
            out.gap("a chapter is missing from the file")


def _chapters(index: Element, index_name: str) -> list[str]:
    """List the names of the chapters' parts, in reading order."""
    parts = {
        item.get("id"): resolve(index_name, item.get("href", "")) for item in index.iterfind(".//{*}item")
    }
    return [parts.get(reference.get("idref"), "") for reference in index.iterfind(".//{*}itemref")]


def _encrypted_parts(package: Package) -> set[str]:
    if _ENCRYPTION not in package:
        return set()
    references = package.xml(_ENCRYPTION).iterfind(".//{*}CipherReference")
    return {resolve("", reference.get("URI", "")) for reference in references}


def _packed_file(package: Package, chapter: str, address: str) -> bytes | None:
    part = resolve(chapter, address)
    return package.read(part) if part in package else None
