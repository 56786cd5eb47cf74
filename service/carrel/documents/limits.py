"""The limits on parsing one document, and the other settings that a parser process is sent with it."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from carrel.datadir import DataDir
from carrel.documents import ocr_batches

if TYPE_CHECKING:
    from carrel.jail import Jail
    from carrel.settings import Settings

MOST_LEVELS = 4
"""How deeply files may lie within files. A PDF in a ZIP in a forwarded mail is at level 3."""
MOST_PARTS = 2000
"""How many attachments and members of archives are read, at all levels together."""


class Limits(NamedTuple):
    """The settings for parsing a workspace's documents, as plain values that can go to another process."""

    folder: str
    """The cache folder of all workspaces."""
    max_bytes: int
    seconds: float
    encodings: str
    ocr: bool = False
    root: str = ""
    """The folder of the workspace that the document is in."""

    @classmethod
    def of(cls, jail: "Jail") -> "Limits":
        """The limits for the documents in a jail."""
        settings = jail.settings
        return cls(
            folder=str(cache_folder(settings)),
            max_bytes=int(settings.max_document_bytes),
            seconds=settings.document_seconds,
            encodings=settings.encodings,
            ocr=settings.ocr and ocr_batches.is_installed(),
            root=jail.root,
        )


def cache_folder(settings: "Settings") -> Path:
    """Return the folder under which the texts of all documents are cached."""
    return _cache_folder_in(settings.data_dir)


@lru_cache(maxsize=16)  # every read and search asks, and building the paths is a tenth of a small read
def _cache_folder_in(data_dir: Path) -> Path:
    return DataDir(data_dir).cache / "documents"
