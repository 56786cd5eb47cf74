"""The resolver. It opens each name relative to the last with O_NOFOLLOW, and follows links itself.

The kernel never sees more than one name at a time, so no link, whenever it is planted, can take
it anywhere. Checking a whole path first and opening it afterwards would race.

A jail has a scope. Each name is held against it as it is reached, so a hidden name is a missing one, also
in the middle of a link's target.
"""

import copy
import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from carrel import disk
from carrel.datadir import NOTES
from carrel.errors import CarrelError, quoted
from carrel.jail import spelling
from carrel.jail.entries import FOLDER_FLAGS, Entry, Kind, OpenFile, kind_of
from carrel.jail.names import MAX_NAME_BYTES, check_new_name, lookalikes, near_names
from carrel.jail.scope import WHOLE, Scope
from carrel.jail.walk import read_folder, shown_of

if TYPE_CHECKING:  # the parser and searcher processes start without pydantic
    from carrel.settings import Settings

_MAX_LINKS = 40
_MAX_STEPS = 512
"""Names looked up for one path, those in its links too. The limit on a path's own depth comes on top."""


class Location(Entry):
    """Where a path leads, whether or not anything is there. Close it, or use it in a `with`."""

    __slots__ = ("linked", "missing", "twins")

    def __init__(
        self, folder: int, names: list[str], kind: Kind | None, missing: list[str], scope: Scope
    ) -> None:
        super().__init__(folder, names[-1] if names else ".", "/".join(names) or ".", kind, scope)
        self.missing = missing
        """The folders that do not exist yet between `folder`, which does, and `name`."""
        self.linked = False
        """A link was followed on the way."""
        self.twins: list[str] = []
        """The paths that look like this one, if there are several and none is exactly it."""

    def require(self) -> Kind:
        """What is here, or `not_found` with near names."""
        if self.kind is not None:
            return self.kind
        self._refuse_twins("not_found")
        names = self.path.split("/")
        at = len(names) - len(self.missing) - 1
        prefix = "".join(name + "/" for name in names[:at])
        beside = shown_of(read_folder(self.folder), prefix, self.scope).names
        near = [prefix + "/".join([name, *names[at + 1 :]]) for name in near_names(beside, names[at])]
        hint = f"list_files shows what {quoted('/'.join(names[:at]) or '.')} holds."
        if near:
            hint = f"Did you mean {' or '.join(map(quoted, near))}? {hint}"
        raise CarrelError(
            "not_found", f"{quoted(self.path)} does not exist.", hint, for_programs=True, similar_paths=near
        )

    def open_file(self) -> OpenFile:
        self.require()
        return super().open_file()

    def open_folder(self) -> int:
        if self.require() != "directory":
            raise _not_a_folder(self.path)
        return super().open_folder()

    def check_new_names(self) -> None:
        """Refuse, before anything is made, if a name that would be new is not portable or is ambiguous."""
        if self.kind is None:
            self._refuse_twins("invalid_path")
            for name in (*self.missing, self.name):
                check_new_name(name)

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


class _HiddenTargetError(CarrelError):
    """A link leads out of the scope. Where to is not said, nor whether anything is there."""

    def __init__(self, asked: list[str]) -> None:
        super().__init__(
            "not_found",
            f"{quoted('/'.join(asked))} does not exist: a link on it leads to nothing.",
            "list_files shows what its folder holds.",
            for_programs=True,
            similar_paths=[],
        )


class Parent:
    """An open folder and a name in it, for a `with`. Raises FileNotFoundError if a folder on the way is none."""

    __slots__ = ("_root", "folder", "name")

    def __init__(self, root: int, folders: list[str], name: str) -> None:
        self._root = self.folder = root
        self.name = name
        try:
            for each in folders:
                if each == "..":
                    raise disk.gone()
                inner = os.open(each, FOLDER_FLAGS, dir_fd=self.folder)
                self.__exit__()
                self.folder = inner
        except OSError as error:
            self.__exit__()
            raise disk.gone() if error.errno in (errno.ENOTDIR, errno.ELOOP) else error from None

    def __enter__(self) -> "Parent":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.folder != self._root:
            os.close(self.folder)


class Jail:
    """A workspace's root, held open. Close it, or use it in a `with`."""

    def __init__(self, root: str, settings: "Settings", scope: Scope = WHOLE) -> None:
        try:
            self.fd = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        except (FileNotFoundError, NotADirectoryError):
            raise CarrelError(
                "unavailable",
                "The workspace's folder is missing on the server.",
                "Ask the operator to run `carrel doctor` and to put the folder back.",
            ) from None
        self.root = root
        self.settings = settings
        self.scope = scope

    def whole(self) -> "Jail":
        """This jail without its scope, for bookkeeping that no caller is shown. Do not close it."""
        if self.scope is WHOLE:
            return self
        whole = copy.copy(self)
        whole.scope = WHOLE
        return whole

    def locate(self, path: str, *, follow: bool = True) -> Location:
        """Resolve a caller's path. With `follow` off, a link at its very end is itself the result."""
        spelling.check_text(path, self.settings)
        if "\\" in path:
            if odd := self._with_backslash_in_a_name(path, follow):
                return odd
            path = path.replace("\\", "/")
        names = spelling.split(path, self.root, self._in_root)
        spelling.check_depth(len(names), self.settings)
        return self._descend(names, follow=follow, exact=False)

    def locate_to_change(self, path: str, *, follow: bool = True) -> Location:
        """`locate`, for what is to be written. Outside the scope it is refused, whatever is or is not there."""
        try:
            location = self.locate(path, follow=follow)
        except _HiddenTargetError:
            raise self.scope.forbidden(path) from None
        if location.path not in self.scope.writable:
            location.close()
            raise self.scope.forbidden(location.path)
        return location

    def locate_exactly(self, path: str) -> Location:
        """Resolve a path that Carrel itself reported earlier: no other spellings, and no links at all."""
        names = [name for name in path.split("/") if name not in ("", ".")]
        return self._descend(names, follow=False, exact=True)

    @contextmanager
    def locate_if_possible(self, path: str) -> Iterator[Location | None]:
        """`locate_exactly`, or None where something else has taken the place of a folder on the path."""
        try:
            location = self.locate_exactly(path)
        except CarrelError:
            yield None
        else:
            with location:
                yield location

    def parent_of(self, path: str) -> Parent:
        """The folder that holds a path which Carrel itself reported. This is how a hidden name is reached."""
        *folders, name = path.split("/")
        return Parent(self.fd, folders, name)

    def folder_at(self, path: str) -> Parent:
        return Parent(self.fd, path.split("/") if path else [], ".")

    def below(self, folder: int, name: str) -> "Jail":
        """A folder that is being staged, as a jail of its own. Use only its exact methods."""
        inner = copy.copy(self)
        inner.scope = WHOLE
        inner.fd = os.open(name, FOLDER_FLAGS, dir_fd=folder)
        return inner

    def close(self) -> None:
        os.close(self.fd)

    def __enter__(self) -> "Jail":
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self.fd)

    def _descend(self, names: list[str], *, follow: bool, exact: bool) -> Location:
        ahead, behind, links = names[::-1], list[str](), 0
        folder = os.dup(self.fd)
        try:
            for _ in range(len(names) + _MAX_STEPS):
                if not ahead:
                    # The path ended on the root, or on a folder that `..` came back to.
                    location = Location(folder, behind, "directory", [], self.scope)
                    location.name = "."
                    location.linked = links > 0
                    return location
                name = ahead.pop()
                if name == "..":
                    # Only a link puts this here. Start again from the root, since the kernel's
                    # `..` would follow a folder that someone moved out in the meantime.
                    up = 1 + _pop_all(ahead, "..")
                    if up > len(behind):
                        raise _leads_out(names)
                    ahead.extend(reversed(behind[:-up]))
                    behind.clear()
                    os.dup2(self.fd, folder, inheritable=False)
                    continue
                name, kind, twins = self._look_up(folder, behind, name, exact=exact)
                if (
                    links
                    and kind is None
                    and not self.scope.shows("/".join([*behind, name, *reversed(ahead)]))
                ):
                    raise _HiddenTargetError(names)
                if kind == "symlink" and (ahead or follow) and not exact:
                    links += 1
                    target = self._link_target(folder, name, names, links)
                    ahead.extend(step for step in reversed(target.split("/")) if step not in ("", "."))
                    ahead.extend([".."] * len(behind) if target.startswith("/") else [])
                elif not ahead or kind is None:
                    if ".." in ahead:  # a link that goes through a folder which does not exist
                        raise _leads_out(names)
                    rest = [name, *reversed(ahead)]
                    location = Location(folder, behind + rest, kind, rest[:-1], self.scope)
                    location.linked = links > 0
                    location.twins = ["/".join([*behind, twin, *reversed(ahead)]) for twin in twins]
                    return location
                elif kind != "directory":
                    raise _not_a_folder("/".join([*behind, name]))
                else:
                    parent, folder = folder, _enter(folder, name)
                    os.close(parent)
                    behind.append(name)
            raise CarrelError(
                "invalid_path",
                f"The links on {quoted('/'.join(names))} take more than {_MAX_STEPS} steps to follow.",
                "Use the real path.",
            )
        except BaseException:
            os.close(folder)
            raise

    def _link_target(self, folder: int, name: str, names: list[str], links: int) -> str:
        """Where a link points: relative to its folder or, with a leading `/`, to the root."""
        if links > _MAX_LINKS:
            raise CarrelError(
                "invalid_path",
                f"The links on {quoted('/'.join(names))} form a loop.",
                "Delete one of them, or use the real path.",
            )
        try:
            target = os.readlink(name, dir_fd=folder)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOENT):
                raise
            return name  # no longer a link: look again
        if not target.startswith("/"):
            return target
        inside = spelling.below(self.root, target)
        if inside is None:
            inside = spelling.below(os.path.realpath(self.root), target)
        if inside is None:
            raise _leads_out(names)
        return inside or "/"

    def _in_root(self, name: str) -> bool:
        return self._look_up(self.fd, [], name, exact=False)[1] is not None

    def _look_up(
        self, folder: int, behind: list[str], name: str, *, exact: bool
    ) -> tuple[str, Kind | None, list[str]]:
        """The name that the caller meant and what it is, or else the several that may have been meant."""
        kind = self._kind_of(folder, behind, name)
        if kind or exact or name.startswith(disk.TEMPORARY_PREFIX):
            return name, kind, []
        alike = [NOTES] if not behind and name == NOTES.lower() else lookalikes(folder, name)
        if self.scope.hides:
            alike = [other for other in alike if self._kind_of(folder, behind, other)]
        if len(alike) == 1:
            return alike[0], self._kind_of(folder, behind, alike[0]), []
        return name, None, alike

    def _kind_of(self, folder: int, behind: list[str], name: str) -> Kind | None:
        """None unless something has just this name, and exists for the caller."""
        if name.startswith(disk.TEMPORARY_PREFIX):
            return None
        try:
            kind = kind_of(os.lstat(name, dir_fd=folder))
        except OSError as error:
            if error.errno != errno.ENOENT and len(os.fsencode(name)) <= MAX_NAME_BYTES:
                raise
            return None
        if self.scope.hides and not self.scope.shows("/".join([*behind, name]), kind):
            return None
        return kind

    def _with_backslash_in_a_name(self, path: str, follow: bool) -> Location | None:
        """Another program may have made a name with a backslash in it. That file stays usable."""
        if not path.startswith("/") and ".." not in (names := path.split("/")):
            with suppress(CarrelError):
                location = self._descend([n for n in names if n not in ("", ".")], follow=follow, exact=False)
                if location.kind is not None:
                    return location
                location.close()
        return None


def _pop_all(stack: list[str], name: str) -> int:
    count = 0
    while stack and stack[-1] == name:
        stack.pop()
        count += 1
    return count


def _enter(folder: int, name: str) -> int:
    try:
        return os.open(name, FOLDER_FLAGS, dir_fd=folder)
    except NotADirectoryError:  # it was a folder a moment ago; Linux reports a link this way
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP)) from None


def _leads_out(names: list[str]) -> CarrelError:
    return spelling.outside(f"A link on {quoted('/'.join(names))} leads out of the workspace.", ".")


def _not_a_folder(path: str) -> CarrelError:
    return CarrelError(
        "not_a_directory",
        f"{quoted(path)} is not a folder.",
        "Use read_file to read a file, or choose another folder.",
        for_programs=True,
    )
