"""Writes a document as a Word file, with Word's own styles, lists and footnotes, so that a person can work on in it.

`body.py` writes the blocks and `runs.py` what is within a paragraph. `package.py` puts the parts together, of which
the fixed ones are templates in `parts/`.
"""

from carrel.authoring.markdown import tree
from carrel.authoring.markdown.docx.body import BodyWriter
from carrel.authoring.markdown.docx.package import Package
from carrel.authoring.markdown.pictures import PreparedPicture


def write_docx(document: tree.Document, pictures: dict[str, PreparedPicture]) -> bytes:
    package = Package(document, pictures)
    BodyWriter(package).write(document)
    return package.zipped()
