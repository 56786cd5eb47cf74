"""What becomes of a file that is copied or moved to the name of another format, such as `a.md` to `a.docx`.

Its bytes would not open under that name. So a copy is converted where Carrel can do that, and all else is refused.
A file that only gets the name of what it is, such as `download` to `a.pdf`, is left as it is.
"""

import posixpath

from carrel import documents
from carrel.authoring import made_mark
from carrel.change.plan import Plan
from carrel.errors import CarrelError, quoted
from carrel.files import notes
from carrel.files.states import ExaminedEntry
from carrel.jail import Jail
from carrel.operations import convert_binary
from carrel.operations.text_files import is_plain_text, needs_a_format, read_text, suffix_of
from carrel.operations.write_document import MadeDocument, is_made_from_text, make_document
from carrel.text.encodings import HEAD, replace_surrogates

_MARKDOWN = (".md", ".markdown")
_PROSE = (*_MARKDOWN, ".txt", "")
_CONVERTED_FROM = {".docx": _PROSE, ".pdf": _PROSE, ".xlsx": (*_PROSE, ".csv", ".tsv")}
_OPENED_AS_THEY_ARE = {".doc": ("rtf", "html", "eml"), ".xls": ("html", "spreadsheetml", "eml")}
"""Word and Excel open these text formats under their old suffixes, and many programs export them so."""
_ZIP = b"PK\x03\x04"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # a new Office file with a password starts so too
_OLD_OFFICE_KINDS = ("doc", "xls", "ppt", "msg")


def changes_format(source: str, destination: str) -> bool:
    """Whether the new name promises a binary format that the old one did not."""
    if convert_binary.is_workbook_to_csv(source, destination):
        return True
    return needs_a_format(destination) and suffix_of(source) != suffix_of(destination)


def converted(
    jail: Jail, plan: Plan, file: ExaminedEntry, destination: str, *, root: str = ""
) -> MadeDocument | None:
    """The document that a copy is to hold, or None if the file's own bytes suit the name. Refuses otherwise.

    `root` is the reference that the file lies in, such as `firm:`.
    """
    source = file.entry.path
    if convert_binary.can_convert(file, destination):
        return convert_binary.convert(jail, file, destination)
    if not _can_convert(jail, file, destination):
        check_name_fits(jail, file, destination)
        return None
    text, _ = read_text(jail, file)
    text = replace_surrogates(text)
    if notes.is_note(source.removeprefix(root)):
        _, text = notes.split_header(text)
    is_markdown = suffix_of(source) in _MARKDOWN
    made = make_document(
        jail, plan, destination, text, folder=posixpath.dirname(source) or root, is_markdown=is_markdown
    )
    return made._replace(data=made_mark.marked(made.data))


def check_name_fits(jail: Jail, file: ExaminedEntry, destination: str) -> None:
    """Refuse to give a file a name under which it would not open."""
    source = file.entry.path
    if not needs_a_format(destination) or _fits(jail, file, destination):
        return
    if _can_convert(jail, file, destination) or convert_binary.can_convert(file, destination):
        hint = "Copy it to that name instead, which converts it."
    else:
        hint = "Keep its suffix. To convert it, read it and write its text to a .docx, .pdf or .xlsx name."
    raise CarrelError(
        "binary_file",
        f"{quoted(source)} would not open as a {suffix_of(destination)} file, since a new name does not change "
        "its format. Nothing was changed.",
        hint,
    )


def _can_convert(jail: Jail, file: ExaminedEntry, destination: str) -> bool:
    suffix = suffix_of(file.entry.path)
    if not is_made_from_text(destination) or suffix not in _CONVERTED_FROM[suffix_of(destination)]:
        return False
    if suffix in _MARKDOWN:  # it may start with a tag, and is still no web page
        return is_plain_text(jail, file)
    return is_plain_text(jail, file, named=destination)


def _fits(jail: Jail, file: ExaminedEntry, destination: str) -> bool:
    """Whether the bytes may be of the format that a name says. Only what is surely another format does not fit."""
    if is_plain_text(jail, file, named=destination):
        return False
    start = file.start(HEAD)
    source = file.entry.path
    wanted = documents.kind_of_binary(b"", destination)
    if start.startswith(_ZIP) and wanted == "zip":
        return True
    if start.startswith((_ZIP, _OLD_OFFICE)) and wanted not in ("pdf", "picture"):
        # Many formats start so, and the first bytes may not tell them apart. A name that is right so far does.
        by_name = documents.kind_of_binary(b"", source)
        if start.startswith(_OLD_OFFICE):
            return by_name not in _OLD_OFFICE_KINDS or wanted in _OLD_OFFICE_KINDS
        return by_name in (wanted, "zip") or by_name != documents.kind_of_binary(start, destination)
    found = documents.kind_of_binary(start, destination)
    return found == wanted or found in _OPENED_AS_THEY_ARE.get(suffix_of(destination), ())
