"""The two functions that the server calls: `find_pictures`, and then `make` with those pictures' bytes."""

import re
from typing import Literal

from carrel.authoring.markdown import table_widths, tree
from carrel.authoring.markdown.blocks import BlockReader
from carrel.authoring.markdown.directions import is_right_to_left
from carrel.authoring.markdown.docx import write_docx
from carrel.authoring.markdown.front_matter import A4, FrontMatter, split_front_matter
from carrel.authoring.markdown.inlines import writable
from carrel.authoring.markdown.pdf import write_pdf
from carrel.authoring.markdown.pictures import prepare
from carrel.authoring.markdown.remarks import Remark, Remarks
from carrel.authoring.pool import Authored

_WRITERS = {"docx": write_docx, "pdf": write_pdf}
_LONGEST_TITLE = 255  # Word opens no file with a longer property


def find_pictures(markdown: bytes) -> Authored:
    """The facts are the paths of the pictures that a text shows, each once."""
    _, body = split_front_matter(_decoded(markdown))
    reader = BlockReader(body, Remarks())
    reader.read()
    return Authored(b"", list(reader.picture_sources))


def make(
    content: bytes, *pictures: bytes, kind: Literal["docx", "pdf"], name: str, is_markdown: bool
) -> Authored:
    """Make a document. The facts are the remarks for the reply.

    `pictures` are those of `find_pictures`, in its order. `name` is the title of a text that has none.
    """
    remarks = Remarks()
    if is_markdown:
        document, sources = _from_markdown(_decoded(content), remarks)
    else:
        document, sources = _from_plain_text(_decoded(content), remarks), []
    document.title = _property(document.title or name, remarks)
    document.author = _property(document.author, remarks)
    prepared = {source: prepare(source, data) for source, data in zip(sources, pictures, strict=True)}
    return Authored(_WRITERS[kind](document, prepared), remarks.sentences())


def _decoded(content: bytes) -> str:
    return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig"))


def _property(text: str, remarks: Remarks) -> str:
    return " ".join(writable(text, remarks).split())[:_LONGEST_TITLE]


def _from_markdown(text: str, remarks: Remarks) -> tuple[tree.Document, list[str]]:
    settings, body = split_front_matter(text)
    reader = BlockReader(body, remarks)
    blocks = reader.read()
    page = settings.page or page_for(reader.tables)
    for table in reader.tables:
        table_widths.fit(table, page.text_width)
        if not table_widths.fits(table, page.text_width):
            first_row = table.header or table.rows[0]
            remarks.add(Remark.WIDE_TABLE, " | ".join(map(tree.words_of, first_row)))
    headings = [block for block in blocks if isinstance(block, tree.Heading)]
    if settings.title and not any(heading.level == 1 for heading in headings):
        blocks.insert(0, _title_heading(settings, remarks))
    first_heading = tree.words_of(headings[0].paragraph) if headings else ""
    title = settings.title or first_heading
    document = tree.Document(blocks, title, settings.author, settings.language, reader.is_right_to_left, page)
    return document, list(reader.picture_sources)


def page_for(tables: list[tree.Table]) -> tree.Page:
    if all(table_widths.fits(table, A4.text_width) for table in tables):
        return A4
    return A4.turned()


def _title_heading(settings: FrontMatter, remarks: Remarks) -> tree.Heading:
    title = writable(settings.title, remarks)
    return tree.Heading(1, "_Title", tree.Paragraph([tree.Text(title)], is_right_to_left(title)))


def _from_plain_text(text: str, remarks: Remarks) -> tree.Document:
    """Each line stays as it is, and a blank one ends a paragraph."""
    direction = is_right_to_left(text)
    blocks: list[tree.Block] = []
    for lines in re.split(r"\n\s*\n", writable(text, remarks).strip("\n")):
        blocks.append(tree.Paragraph([tree.Text(lines)], is_right_to_left(lines, direction)))
    return tree.Document(blocks, "", "", "", direction, A4)
