"""The Markdown of a Word file that Carrel made from it, which `read_file` gives as the view `source`."""

import hashlib
import os

from carrel import authoring, documents
from carrel.authoring import made_mark
from carrel.documents.parts import open_parts
from carrel.jail import Jail, OpenFile


def has_source(jail: Jail, file: OpenFile, path: str) -> bool:
    """Whether it is a Word file that Carrel made, and that nobody has changed since."""
    size = file.stat.st_size
    if not path.lower().endswith(".docx") or size > jail.settings.max_document_bytes:
        return False
    end = os.pread(file.fd, made_mark.NEAR_THE_END, max(size - made_mark.NEAR_THE_END, 0))
    return made_mark.LABEL in end and made_mark.is_as_made(file.read())


def source_of(jail: Jail, file: OpenFile, path: str) -> bytes:
    """The Markdown of a file that `has_source`. Its pictures are named as the file's parts."""
    picture_paths = {}
    from_root = path if jail.scope.prefix else f"/{path}"  # a reference's name is its root
    with open_parts(file, path, documents.Limits.of(jail)) as parts:
        for part in parts.files.values():
            digest = hashlib.sha256(b"".join(parts.pieces(part))).hexdigest()
            picture_paths[digest] = f"{from_root}/{part.path}"
    function = "markdown.docx.source:markdown_source"
    return authoring.run(jail.settings, function, file.read(), picture_paths=picture_paths).data
