"""Reads Excel's binary workbook with the library anydoc, which gives only the cells that are not hidden."""

from carrel.documents.formats.shared import anydoc_blocks
from carrel.documents.formats.sheets import formulas
from carrel.documents.text_writer import TextWriter


def read_formulas(data: bytes, out: TextWriter) -> None:
    out.gap(formulas.NOT_READ)
    read(data, out)


def read(data: bytes, out: TextWriter) -> None:
    out.gap("in an XLSB, hidden sheets, rows and columns, comments and text boxes are not read")
    document = anydoc_blocks.parse(data, "xlsx")
    writer = anydoc_blocks.AnydocWriter(document, out)
    for index, block in enumerate(document.blocks):
        if block.kind == "heading":
            out.page(writer.text(block.content), announce=True)
            continue
        if index == 0:  # the library names no sheet that is the only one
            out.page()
        writer.write([block])
