"""The copies that convert a file which is no text: Word to PDF, a page or a picture to a picture, a sheet to CSV."""

import posixpath
import re

from carrel import authoring, documents, images
from carrel.authoring import made_mark, sheets
from carrel.errors import CarrelError, quoted
from carrel.files.states import ExaminedEntry
from carrel.jail import Jail
from carrel.operations.edit_word import is_word_file
from carrel.operations.text_files import suffix_of
from carrel.operations.write_document import MadeDocument
from carrel.text.encodings import HEAD

_PICTURE_TYPES = {".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".png": "image/png"}
_TIFF = (b"II*\0", b"MM\0*")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PAGE = re.compile(r"(.+\.pdf)/(?:page[-_ ]?)?([0-9]{1,6})\.(?:jpe?g|png)", re.IGNORECASE)


def is_workbook_to_csv(source: str, destination: str) -> bool:
    return suffix_of(source) in _WORKBOOKS and suffix_of(destination) in (".csv", ".tsv")


def named_page(source: str, destination: str) -> tuple[str, str] | None:
    """The PDF and the page that `a.pdf/2.jpg` means, when it is copied to a picture's name."""
    found = _PAGE.fullmatch(source)
    return (found[1], found[2]) if found and suffix_of(destination) in _PICTURE_TYPES else None


def can_convert(file: ExaminedEntry, destination: str) -> bool:
    head = file.start(HEAD)
    suffix = suffix_of(destination)
    if suffix in _PICTURE_TYPES:
        is_other_picture = images.image_type(head) not in (None, _PICTURE_TYPES[suffix]) and b"\0" in head
        return is_other_picture or head.startswith((b"%PDF-", *_TIFF))
    if suffix == ".pdf":
        return is_word_file(file, file.entry.path)
    return is_workbook_to_csv(file.entry.path, destination) and head.startswith(_WORKBOOK_STARTS)


def convert(jail: Jail, file: ExaminedEntry, destination: str, page: str | None = None) -> MadeDocument:
    """Convert a file of which `can_convert` holds."""
    settings = jail.settings
    path = file.entry.path
    suffix = suffix_of(destination)
    if file.size > settings.max_document_bytes:
        detail = f"{quoted(path)} is larger than {settings.max_document_bytes} bytes, and is not converted."
        raise CarrelError("too_large", detail, "Keep its suffix.")
    if suffix in _PICTURE_TYPES:
        kind = _PICTURE_TYPES[suffix].removeprefix("image/")
        made = authoring.run(
            settings, "picture_copy:as_picture", file.read(), path=path, kind=kind, page=page
        )
        return MadeDocument(made.data, made.facts)
    if suffix == ".pdf":
        name = posixpath.basename(destination)[: -len(suffix)].encode(errors="replace").decode()
        limits = list(documents.Limits.of(jail))
        made = authoring.run(settings, "word_to_pdf:as_pdf", file.read(), path=path, name=name, limits=limits)
        return MadeDocument(made_mark.marked(made.data), made.facts)
    table = sheets.read_table(file.read(), path, settings, all_rows=True)
    written = sheets.write_table(table.rows, destination, settings)
    kept = f"It holds the values of the sheet {quoted(table.sheet)}, without formulas or formatting."
    remarks = [
        remark.replace("Pass `sheet` for", "read_table in run_script reads") for remark in table.remarks
    ]
    return MadeDocument(written.data, [kept, *remarks, *written.remarks])
