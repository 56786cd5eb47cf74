"""Finding and copying the images that were pasted into chats.

A message only names its images. The files lie in `images/`, beside the database of the workspace in which they
were pasted.
"""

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
from carrel.cursor.storage.project_locations import ProjectLocation, locations_meant_by
from carrel.cursor.storage.store import CursorStore, files_in, folders_in, write_durably

# Matches the workspace's id in any spelling of an image's path.
WORKSPACE_IN_IMAGE_PATH = re.compile(
    r"(?<=workspaceStorage[/\\])[^/\\]+(?=[/\\]images[/\\](?P<file_name>[^/\\]+)$)"
)

_IMAGE_NAME = re.compile(r"\w[\w.-]*\.(png|jpe?g|gif|webp|bmp)", re.IGNORECASE | re.ASCII)
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)\.", re.IGNORECASE)
_LONGEST_NAME = 200


def is_image_name(name: str) -> bool:
    """Whether this names an image's file, and on every system one inside the folder that it is joined to."""
    return (
        len(name) <= _LONGEST_NAME and bool(_IMAGE_NAME.fullmatch(name)) and not _WINDOWS_DEVICE.match(name)
    )


def references_in(listed: object) -> list[str]:
    """A reference to each image in a message's list of images, for `PastedImages.find`."""
    return [_reference(first_text(image, "uuid", "path")) for image in objects(listed)]


def _reference(path: str) -> str:
    """The UUID in a file's name, or else its stem. It is `<uuid>`, `image-<uuid>` or `<uuid>-<variant>`."""
    name = re.split(r"[/\\]", path)[-1].lower()
    if uuid := UUID.search(name):
        return uuid.group()
    return name.rsplit(".", 1)[0]


class PastedImages:
    """The image files of all workspaces. Chats get moved, so any workspace may have a chat's images."""

    def __init__(self, store: CursorStore) -> None:
        self._store = store

    def find(self, reference: str) -> list[Path]:
        """An image's file, followed by those of its variants. The list is empty if the image is gone."""
        files = self._files.get(_reference(reference), {})
        return sorted(files.values(), key=lambda file: len(file.name))

    def path_of(self, file_name: str) -> Path:
        """The path of a file that `find` has returned."""
        return self._files[_reference(file_name)][file_name]

    def missing_from(self, workspace_id: str, references: Iterable[str]) -> dict[str, str]:
        """The names of these images' files that a workspace lacks, each with the id of one that has it."""
        folder = _image_folder(self._store, workspace_id)
        sources = {}
        for reference in sorted(references):
            for file in self.find(reference):
                if not os.path.lexists(folder / file.name):
                    sources[file.name] = file.parent.parent.name
        return sources

    @cached_property
    def _files(self) -> dict[str, dict[str, Path]]:
        """Every image file, by its reference and then by its name."""
        files: dict[str, dict[str, Path]] = defaultdict(dict)
        for workspace in folders_in(self._store.root / "workspaceStorage"):
            for file in files_in(_image_folder(self._store, workspace.name)):
                if _IMAGE_NAME.fullmatch(file.name):
                    files[_reference(file.name)].setdefault(file.name, file)
        return files


def copy_images(store: CursorStore, sources: dict[str, str], workspace_id: str) -> None:
    """Copy the files that `missing_from` named into a workspace.

    The originals stay, since other chats may show them. No file is replaced.
    """
    for name, source_id in sources.items():
        original = _image_folder(store, source_id) / name
        copy = _image_folder(store, workspace_id) / name
        if original.exists() and not os.path.lexists(copy):
            copy.parent.mkdir(exist_ok=True)
            with durable.drafting(copy.with_name(f"{name}.partial")) as draft:
                shutil.copyfile(original, draft)
                durable.publish(draft, copy)


def remove_copies(store: CursorStore, sources: dict[str, str], workspace_id: str) -> None:
    """Take back `copy_images`. A copy stays if its original has gone."""
    for name, source_id in sources.items():
        if (_image_folder(store, source_id) / name).exists():
            with suppress(OSError):
                (_image_folder(store, workspace_id) / name).unlink()


def is_present(store: CursorStore, workspace_id: str, name: str) -> bool:
    return os.path.lexists(_image_folder(store, workspace_id) / name)


def add_image(store: CursorStore, workspace_id: str, name: str, content: bytes) -> None:
    """Give a workspace an image, unless it has a file of that name."""
    file = _image_folder(store, workspace_id) / name
    if not os.path.lexists(file):
        file.parent.mkdir(exist_ok=True)
        write_durably(file, content)


def remove_image(store: CursorStore, workspace_id: str, name: str) -> None:
    (_image_folder(store, workspace_id) / name).unlink(missing_ok=True)


def folder_as_cursor_sees_it(store: CursorStore, workspace_id: str) -> ProjectLocation:
    """A workspace's folder of images. Under WSL, Cursor knows `/mnt/c/Users/…/AppData/…` by its drive."""
    literal, *others = locations_meant_by(str(_image_folder(store, workspace_id)))
    on_drive = [location for location in others if location.on_windows and not location.authority]
    return on_drive[0] if on_drive and "AppData" in literal.parts else literal


def _image_folder(store: CursorStore, workspace_id: str) -> Path:
    return store.database(workspace_id).with_name("images")
