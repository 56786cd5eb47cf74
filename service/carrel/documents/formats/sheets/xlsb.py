"""Excel's binary workbook, of which the library gives the cells that are in sight."""

from carrel.documents.formats.shared import anydoc_blocks
from carrel.documents.text_writer import TextWriter


def read(data: bytes, out: TextWriter) -> None:
    out.gap("in an XLSB, hidden sheets, rows and columns, comments and text boxes are not read")
    document = anydoc_blocks.parse(data, "xlsx")
    writer = anydoc_blocks.Writer(document, out)
    for rank, block in enumerate(document.blocks):
        if block.kind == "heading":
            out.page(writer.text(block.content), announce=True)
            continue
        if not rank:  # the library names no sheet that is the only one
            out.page()
        writer.write([block])
