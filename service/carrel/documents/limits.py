"""What bounds the reading of one document."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from carrel.datadir import DataDir
from carrel.documents import ocr_batches

if TYPE_CHECKING:
    from carrel.jail import Jail
    from carrel.settings import Settings

MOST_LEVELS = 4
"""Of files within files: a PDF in a ZIP in a forwarded mail is at level 3."""
MOST_PARTS = 2000
"""Attachments and members of archives, at all levels together."""


class Limits(NamedTuple):
    """The settings that matter here, as plain values that can go to another process."""

    folder: str
    max_bytes: int
    seconds: float
    encodings: str
    ocr: bool = False
    root: str = ""
    """Of the workspace that the document is in."""

    @classmethod
    def of(cls, jail: "Jail") -> "Limits":
        settings = jail.settings
        folder = str(cache_folder(settings))
        ocr = settings.ocr and ocr_batches.is_installed()
        size, seconds = int(settings.max_document_bytes), settings.document_seconds
        return cls(folder, size, seconds, settings.encodings, ocr, jail.root)


def cache_folder(settings: "Settings") -> Path:
    return _cache_folder_in(settings.data_dir)


@lru_cache(maxsize=16)  # every read and search asks, and building the paths is a tenth of a small read
def _cache_folder_in(data_dir: Path) -> Path:
    return DataDir(data_dir).cache / "documents"
