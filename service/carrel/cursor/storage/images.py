"""Pasted images. A message names them, and they lie in `images/` beside a workspace's database."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from carrel import durable
from carrel.cursor.json_values import UUID, first_text, objects
from carrel.cursor.storage.store import CursorStore, files, folders

# The workspace's id and the file's name, in any spelling of an image's path.
IN_PATH = re.compile(r"(?<=workspaceStorage[/\\])[^/\\]+(?=[/\\]images[/\\]([^/\\]+)$)")

_NAME = re.compile(r"\w[\w.-]*\.(png|jpe?g|gif|webp|bmp)", re.IGNORECASE | re.ASCII)


def references(listed: object) -> list[str]:
    """What each image in a message's list is known by."""
    return [_identity(first_text(image, "uuid") or first_text(image, "path")) for image in objects(listed)]


def _identity(path: str) -> str:
    """A file is `<uuid>.png`, `image-<uuid>.png` or `<uuid>-<variant>.png`."""
    name = re.split(r"[/\\]", path)[-1].lower()
    return found[0] if (found := UUID.search(name)) else name.rsplit(".", 1)[0]


class Images:
    def __init__(self, store: CursorStore) -> None:
        self._store = store

    def find(self, reference: str) -> list[Path]:
        """An image's file and those of its variants. Any workspace may have them: chats get moved."""
        return sorted(self._files.get(_identity(reference), {}).values(), key=lambda file: len(file.name))

    def named(self, name: str) -> Path:
        return self._files[_identity(name)][name]

    def lacking_in(self, workspace_id: str, wanted: Iterable[str]) -> dict[str, str]:
        """The names of the files that a workspace needs, each with the id of one that has it."""
        folder = _folder(self._store, workspace_id)
        found = (file for reference in sorted(wanted) for file in self.find(reference))
        return {
            file.name: file.parent.parent.name for file in found if not os.path.lexists(folder / file.name)
        }

    @cached_property
    def _files(self) -> dict[str, dict[str, Path]]:
        found: dict[str, dict[str, Path]] = defaultdict(dict)
        for workspace in folders(self._store.root / "workspaceStorage"):
            for file in files(_folder(self._store, workspace.name)):
                if _NAME.fullmatch(file.name):
                    found[_identity(file.name)].setdefault(file.name, file)
        return found


def copy(store: CursorStore, sources: dict[str, str], workspace_id: str) -> None:
    """The originals stay, since other chats may show them. No file is replaced."""
    for name, source_id in sources.items():
        original, final = _folder(store, source_id) / name, _folder(store, workspace_id) / name
        if original.exists() and not os.path.lexists(final):
            final.parent.mkdir(exist_ok=True)
            with durable.drafting(final.with_name(f"{name}.partial")) as draft:
                shutil.copyfile(original, draft)
                durable.publish(draft, final)


def remove_copies(store: CursorStore, sources: dict[str, str], workspace_id: str) -> None:
    """A copy stays if its original has gone."""
    for name, source_id in sources.items():
        if (_folder(store, source_id) / name).exists():
            with suppress(OSError):
                (_folder(store, workspace_id) / name).unlink()


def _folder(store: CursorStore, workspace_id: str) -> Path:
    return store.database(workspace_id).with_name("images")
