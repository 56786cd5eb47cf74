"""`PartWriter`, which unpacks a document in a parser process.

The format's reader is run as for its text, so every part gets the path that the text names. But the text is
dropped, and the bytes of the document's own parts are written in its place, one after another.
"""

from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

from carrel.documents import containers
from carrel.documents.document_text import InnerFile, Part
from carrel.documents.limits import MOST_PARTS, Limits
from carrel.documents.ocr_batches import Recogniser
from carrel.documents.part_names import PartPath
from carrel.documents.refusals import UnreadableError, refusing_damage
from carrel.documents.text_writer import TextWriter

if TYPE_CHECKING:
    from PIL.Image import Image


class PartWriter(TextWriter):
    """Writes the bytes of a document's parts to `target`, and records where each one is."""

    def __init__(self, target: IO[bytes], limits: Limits) -> None:
        super().__init__(target, limits, Recogniser([], 0))
        self._parts: list[Part] = []
        self._folders: list[str] = []

    def line(self, text: str = "") -> None:
        """Drop the text."""

    def picture(
        self, image: Callable[[], "Image"], *, figure: bool = False, small: bool = False, key: str = ""
    ) -> None:
        """Leave a picture unrecognised."""

    def drawing(self) -> None:
        """Say nothing of a drawing, which is no part."""

    def folder(self, path: str) -> None:
        claimed = self._file.names.claim_folder(path).path
        if claimed and len(self._folders) < MOST_PARTS:
            self._folders.append(claimed.removesuffix("/"))

    def finish(self) -> dict[str, Any]:
        return super().finish() | {"has_text": True, "files": self._parts, "folders": self._folders}

    def _write_part(self, file: InnerFile, claimed: PartPath) -> None:
        try:
            with refusing_damage():
                data = file.content()
                self._keep(claimed.path, data)
        except UnreadableError as error:
            self._parts.append(Part(claimed.path, file.size, self._file.page, refusal=error.refusal))

    def _keep(self, path: str, data: bytes) -> None:
        start = self._written_bytes
        if start + len(data) > self.limits.max_bytes:
            raise UnreadableError("large")
        self._write(data)
        kind = self._kind_of_part(path, data)
        self._parts.append(Part(path, len(data), self._file.page, start, kind))
        if kind == "picture":
            self._note_picture(path)

    def _kind_of_part(self, path: str, data: bytes) -> str | None:
        try:
            return containers.kind_of_part(path, data, self.limits.encodings)
        except UnreadableError:  # it has no text, but it can still be copied
            return None

    def _keep_picture(self, path: str, data: bytes) -> None:
        self._keep(path, data)
