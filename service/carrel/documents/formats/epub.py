"""An EPUB: its title and authors, then its chapters in reading order."""

from functools import partial

from carrel.documents.formats import html
from carrel.documents.formats.shared.package import Package, resolve
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

_FACTS = {"title": "Title", "creator": "Author", "publisher": "Publisher", "description": "Description"}
_ENCRYPTION = "META-INF/encryption.xml"


def read(data: bytes, out: TextWriter) -> None:
    def picture(chapter: str, address: str) -> bytes | None:
        part = resolve(chapter, address)
        return package.read(part) if part in package else None

    package = Package(data, out)
    index = package.xml("META-INF/container.xml").findall(".//{*}rootfile")[0].attrib["full-path"]
    book = package.xml(index)
    parts = {item.get("id"): resolve(index, item.get("href", "")) for item in book.iterfind(".//{*}item")}
    chapters = [parts.get(item.get("idref"), "") for item in book.iterfind(".//{*}itemref")]
    # Fonts are often scrambled in a book whose text is not.
    locked = package.xml(_ENCRYPTION).iterfind(".//{*}CipherReference") if _ENCRYPTION in package else ()
    if any(resolve("", each.get("URI", "")) in chapters for each in locked):
        raise UnreadableError("sealed")
    for name, label in _FACTS.items():
        for fact in book.iterfind("{*}metadata/{*}" + name):
            if fact.text:
                out.line(f"{label}: {fact.text.strip()}")
    for chapter in chapters:
        if chapter in package:
            html.write(html.source(package.read(chapter), out), out, partial(picture, chapter))
        else:
            out.gap("a chapter is missing from the file")
