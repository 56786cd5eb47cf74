"""`Location`, which the resolver hands out: the place that a path leads to, with its folder held open."""

import errno
import os
from collections.abc import Callable

from carrel import disk
from carrel.errors import CarrelError, quoted
from carrel.jail.entries import FOLDER_FLAGS, Entry, OpenFile
from carrel.jail.names import check_new_name, near_names
from carrel.jail.scope import Scope
from carrel.jail.walk import read_folder, visible_part
from carrel.results.files import Kind
from carrel.text.lookalikes import has_own_typography

LISTED_AS_FOLDERS = (".zip", ".eml", ".msg", ".mbox")


class Location(Entry):
    """Where a path leads, whether or not anything is there. Close it, or use it in a `with`."""

    __slots__ = ("linked", "missing", "names_in", "respelled", "twins")

    def __init__(
        self, folder: int, names: list[str], kind: Kind | None, missing: list[str], scope: Scope
    ) -> None:
        path = scope.prefix + "/".join(names) if names else scope.root
        super().__init__(folder, names[-1] if names else ".", path, kind, scope)
        self.missing = missing
        """The folders that do not exist yet between `folder`, which does, and `name`."""
        self.linked = False
        """A link was followed on the way."""
        self.respelled: list[tuple[str, str]] = []
        """The names on the way that were found in another spelling or case: each as typed, and as stored."""
        self.twins: list[str] = []
        """The paths that look like this one, if there are several and none is exactly it."""
        self.names_in: Callable[[str], list[str]] | None = None
        """Lists a folder by its path, where a plan makes that differ from the disk."""

    def require(self) -> Kind:
        """The kind of what is here. If nothing is, this raises `not_found`, with names that are nearly the same."""
        if self.kind is not None:
            return self.kind
        self._refuse_twins("not_found")
        names = self.path.removeprefix(self.scope.prefix).split("/")
        first_missing = len(names) - len(self.missing) - 1
        folder = self.scope.prefix + "/".join(names[:first_missing])
        prefix = folder + "/" if first_missing else folder
        if self.names_in:
            beside = self.names_in(folder)
        else:
            beside = visible_part(read_folder(self.folder), prefix, self.scope).names
        rest = names[first_missing + 1 :]
        near = [prefix + "/".join([name, *rest]) for name in near_names(beside, names[first_missing])]
        hint = f"list_files shows what {quoted(folder or '.')} holds."
        if near:
            hint = f"Did you mean {' or '.join(map(quoted, near))}? {hint}"
        raise CarrelError(
            "not_found",
            f"{quoted(self.path)} does not exist.",
            hint,
            for_programs=True,
            path=self.path,
            similar_paths=near,
        )

    def open_file(self) -> OpenFile:
        self.require()
        return super().open_file()

    def open_folder(self) -> int:
        if self.require() != "directory":
            raise not_a_folder(self.path)
        return super().open_folder()

    def check_new_names(self) -> None:
        """Refuse, before anything is made, if a name that would be new is not portable or is ambiguous."""
        if self.kind is None:
            self._refuse_twins("invalid_path")
            for name in (*self.missing, self.name):
                check_new_name(name)

    def is_typed_apart(self) -> bool:
        """Whether the caller's spelling differs by more than typing a plain character for a special one."""
        return any(has_own_typography(typed, stored) for typed, stored in self.respelled)

    def other_spelling(self, code: str) -> CarrelError:
        """The refusal to replace or delete this, for a caller who spelled it otherwise."""
        typed, stored = self.respelled[-1]
        return CarrelError(
            code,
            f"There is {quoted(self.path)}, which is spelled {stored!a} and not {typed!a}. Nothing was changed.",
            "If you mean that one, give its path exactly. If not, choose another name.",
            similar_paths=[self.path],
        )

    def _refuse_twins(self, code: str) -> None:
        if self.twins:
            raise CarrelError(
                code,
                f"No name is exactly as in {quoted(self.path)}, and {len(self.twins)} look like it.",
                f"Give one exactly: {' or '.join(map(ascii, self.twins[:5]))}.",
                similar_paths=self.twins,
            )

    def close(self) -> None:
        os.close(self.folder)

    def __enter__(self) -> "Location":
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.folder)


class Parent:
    """An open folder and a name in it, for a `with`. The name is not looked up, so it may be a hidden one.

    Making one raises FileNotFoundError if a name on the way is no folder.
    """

    __slots__ = ("_root", "folder", "name")

    def __init__(self, root: int, folders: list[str], name: str) -> None:
        self._root = self.folder = root
        self.name = name
        try:
            for folder_name in folders:
                if folder_name == "..":
                    raise disk.file_not_found()
                inner = os.open(folder_name, FOLDER_FLAGS, dir_fd=self.folder)
                self.close()
                self.folder = inner
        except OSError as error:
            self.close()
            raise disk.file_not_found() if error.errno in (errno.ENOTDIR, errno.ELOOP) else error from None

    def __enter__(self) -> "Parent":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self.folder != self._root:
            os.close(self.folder)


class WithinFileError(CarrelError):
    """A path goes on below a file. To a caller that only reads, it may name a part of that file."""

    def __init__(self, file_path: str, names: list[str]) -> None:
        refusal = not_a_folder(file_path)
        hint = refusal.hint
        if file_path.lower().endswith(LISTED_AS_FOLDERS):
            hint = (
                "What it holds can be listed, read and copied, and is searched with it. To change that, unpack it "
                f"with copy_file from {quoted(file_path + '/')} to a new folder."
            )
        super().__init__(refusal.code, refusal.detail, hint, for_programs=True)
        self.file_path = file_path
        self.names = names


def not_a_folder(path: str) -> CarrelError:
    return CarrelError(
        "not_a_directory",
        f"{quoted(path)} is not a folder.",
        "Use read_file to read a file, or choose another folder.",
        for_programs=True,
    )
