"""`shutil`, by way of Carrel's tools."""

import os
from typing import Any

import carrel_host  # type: ignore[import-not-found]


def _whole_path(source: Any, destination: Any) -> Any:
    if os.path.isdir(destination):
        return os.path.join(destination, _name_of(str(source)))
    return destination


def _name_of(path: str) -> str:
    """A path's last name. That of `firm:a.txt`, in a reference's root, is `a.txt`."""
    name = os.path.basename(path.rstrip("/"))
    reference, _, rest = name.partition(":")
    return rest if rest and os.path.isdir(f"{reference}:") else name


def copyfile(src: Any, dst: Any) -> Any:
    carrel_host.copy_file(os.path.abspath(src), os.path.abspath(dst), overwrite=True)
    return dst


def copy(src: Any, dst: Any) -> Any:
    return copyfile(src, _whole_path(src, dst))


copy2 = copy


def copytree(src: Any, dst: Any) -> Any:
    carrel_host.copy_file(os.path.abspath(src), os.path.abspath(dst))
    return dst


def move(src: Any, dst: Any) -> Any:
    destination = _whole_path(src, dst)
    carrel_host.move_file(os.path.abspath(src), os.path.abspath(destination), overwrite=destination is dst)
    return destination


def rmtree(path: Any, ignore_errors: bool = False) -> None:
    if os.path.isfile(path) and not ignore_errors:
        raise NotADirectoryError(f"Not a directory: '{path}'")
    if os.path.isdir(path) or not ignore_errors:
        carrel_host.delete_file(os.path.abspath(path), recursive=True)
