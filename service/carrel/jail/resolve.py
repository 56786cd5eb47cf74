"""`Resolver`, which follows a list of names to a place inside one workspace, or refuses them.

It opens each name relative to the last with O_NOFOLLOW, and follows links itself. The kernel never sees more than
one name at a time, so no link, whenever it is planted, can take it anywhere.
Checking a whole path first and opening it afterwards would race.

It has a scope. Each name is held against it as it is reached, so a hidden name is a missing one, also
in the middle of a link's target.
"""

import errno
import os
from collections.abc import Callable

from carrel import disk
from carrel.datadir import NOTES
from carrel.errors import CarrelError, quoted
from carrel.jail import path_syntax
from carrel.jail.entries import FOLDER_FLAGS, kind_of
from carrel.jail.letter_case import ignores_case, stored_name
from carrel.jail.locations import Location, WithinFileError
from carrel.jail.names import MAX_NAME_BYTES, lookalikes
from carrel.jail.scope import Scope
from carrel.results.files import Kind
from carrel.text.lookalikes import composed

_MAX_LINKS = 40
_MAX_STEPS = 512
"""Names looked up for one path, those in its links too. The limit on a path's own depth comes on top."""


class HiddenTargetError(CarrelError):
    """A link leads to nothing that the scope shows. Its text is not told, since it may hold a hidden name."""

    def __init__(self, asked: str) -> None:
        super().__init__(
            "not_found",
            f"{quoted(asked)} does not exist: a link on it leads to nothing.",
            "list_files shows what its folder holds.",
            for_programs=True,
            similar_paths=[],
        )


class Resolver:
    """The part of a `Jail` that goes down from `fd`, which is the open folder `root`."""

    def __init__(self, fd: int, root: str, scope: Scope) -> None:
        self.fd = fd
        self.root = root
        self.scope = scope
        self.ignores_case = ignores_case(root, fd)
        self._verbatim: tuple[Callable[[str], bool], ...] = ()

    def _descend(self, names: list[str], *, follow: bool, exact: bool) -> Location:
        """Go down from the root, one name at a time. A link's target takes its place among the names ahead."""
        ahead = names[::-1]  # a stack of the names to come
        behind: list[str] = []  # the real path of `folder`
        links = 0
        own_names_left = len(ahead)  # the caller's, which lie below those that links have added
        respelled: list[tuple[str, str]] = []
        folder = os.dup(self.fd)
        try:
            for _ in range(len(names) + _MAX_STEPS):
                if not ahead:
                    # The path ended on the root, or on a folder that `..` came back to.
                    location = Location(folder, behind, "directory", [], self.scope)
                    location.name = "."
                    location.respelled = respelled
                    location.linked = links > 0
                    return location
                is_from_link = len(ahead) > own_names_left
                name = ahead.pop()
                if not is_from_link:
                    own_names_left -= 1
                if name == "..":
                    # Only a link puts this here. Start again from the root, since the kernel's
                    # `..` would follow a folder that someone moved out in the meantime.
                    up = 1 + _pop_all(ahead, "..")
                    if up > len(behind):
                        raise _leads_out(self._path_of(names))
                    ahead.extend(reversed(behind[:-up]))
                    behind.clear()
                    os.dup2(self.fd, folder, inheritable=False)
                    continue
                typed = name
                name, kind, twins = self._look_up(folder, behind, typed, exact=exact)
                respelled += _respelling(typed, name)
                if kind is None and is_from_link and self.scope.hides:
                    raise HiddenTargetError(self._path_of(names))
                if kind == "symlink" and (ahead or follow) and not exact:
                    links += 1
                    target = self._link_target(folder, behind, name, names, links)
                    ahead.extend(reversed(_names_in_target(target, depth=len(behind))))
                elif not ahead or kind is None:
                    if ".." in ahead:  # a link that goes through a folder which does not exist
                        raise _leads_out(self._path_of(names))
                    rest = [name, *reversed(ahead)]
                    location = Location(folder, behind + rest, kind, rest[:-1], self.scope)
                    location.linked = links > 0
                    location.respelled = respelled
                    location.twins = [self._path_of([*behind, twin, *reversed(ahead)]) for twin in twins]
                    return location
                elif kind != "directory":
                    raise WithinFileError(self._path_of([*behind, name]), ahead[::-1])
                else:
                    parent = folder
                    folder = self._enter(parent, behind, name)
                    os.close(parent)
                    behind.append(name)
            raise CarrelError(
                "invalid_path",
                f"The links on {quoted(self._path_of(names))} take more than {_MAX_STEPS} steps to follow.",
                "Use the real path.",
            )
        except BaseException:
            os.close(folder)
            raise

    def _link_target(self, folder: int, behind: list[str], name: str, names: list[str], links: int) -> str:
        """Where a link points: relative to its folder or, with a leading `/`, to the root."""
        if links > _MAX_LINKS:
            raise CarrelError(
                "invalid_path",
                f"The links on {quoted(self._path_of(names))} form a loop.",
                "Delete one of them, or use the real path.",
            )
        try:
            target = self._read_link(folder, behind, name)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOENT):
                raise
            return name  # no longer a link: look again
        if not target.startswith("/"):
            return target
        inside = self._from_root(target)
        if inside is None:
            raise _leads_out(self._path_of(names))
        return inside or "/"

    def _from_root(self, target: str) -> str | None:
        """What follows the root in a link's absolute target. None if it lies outside."""
        inside = path_syntax.below(self.root, target)
        if inside is None:
            return path_syntax.below(os.path.realpath(self.root), target)
        return inside

    def _path_of(self, names: list[str]) -> str:
        return self.scope.prefix + "/".join(names)

    def _look_up(
        self, folder: int, behind: list[str], name: str, *, exact: bool
    ) -> tuple[str, Kind | None, list[str]]:
        """The stored name that the caller meant, and its kind. If several may be meant, the list names them."""
        if found := self._find(folder, behind, name):
            stored, kind = found
            if stored == name or not exact:
                return stored, kind, []
        if exact or name.startswith(disk.TEMPORARY_PREFIX):
            return name, None, []
        if not behind and name == NOTES.lower():
            return self._look_up(folder, behind, NOTES, exact=True)

        candidates = []
        for lookalike in self._lookalikes(folder, behind, name):
            if found := self._find(folder, behind, lookalike):
                candidates.append(found)
        in_other_form = [(stored, kind) for stored, kind in candidates if composed(stored) == composed(name)]
        if in_other_form or (candidates and self._is_verbatim("/".join([*behind, name]))):
            candidates = in_other_form
        if len(candidates) == 1:
            stored, kind = candidates[0]
            return stored, kind, []
        return name, None, [stored for stored, _ in candidates]

    def _is_verbatim(self, path: str) -> bool:
        return any(applies_to(path) for applies_to in self._verbatim)

    # The next four are all that the resolver asks of the disk. `change/plan_view.py` answers them for a plan.

    def _find(self, folder: int, behind: list[str], name: str) -> tuple[str, Kind] | None:
        """The stored name and the kind of what the volume has under this name, if that exists for the caller."""
        try:
            kind = kind_of(os.lstat(name, dir_fd=folder))
        except OSError as error:
            if error.errno != errno.ENOENT and len(os.fsencode(name)) <= MAX_NAME_BYTES:
                raise
            return None
        stored = stored_name(folder, name) if self.ignores_case else name
        if stored is None or stored.startswith(disk.TEMPORARY_PREFIX):
            return None
        if self.scope.hides and not self.scope.shows(self._path_of([*behind, stored]), kind):
            return None
        return stored, kind

    def _lookalikes(self, folder: int, behind: list[str], name: str) -> list[str]:
        return lookalikes(folder, name)

    def _read_link(self, folder: int, behind: list[str], name: str) -> str:
        return os.readlink(name, dir_fd=folder)

    def _enter(self, folder: int, behind: list[str], name: str) -> int:
        try:
            return os.open(name, FOLDER_FLAGS, dir_fd=folder)
        except NotADirectoryError:  # it was a folder a moment ago; Linux reports a link this way
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP)) from None


def _respelling(typed: str, stored: str) -> list[tuple[str, str]]:
    """The pair for `respelled`, unless the two are one name: in two Unicode forms, or as `notes` and `Notes`."""
    if typed == stored or composed(typed) == composed(stored) or (typed, stored) == (NOTES.lower(), NOTES):
        return []
    return [(typed, stored)]


def _names_in_target(target: str, depth: int) -> list[str]:
    """The names that lead to a link's target from the link's folder, which is `depth` below the root."""
    names = names_of(target)
    if target.startswith("/"):
        return [".."] * depth + names
    return names


def names_of(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _pop_all(stack: list[str], name: str) -> int:
    count = 0
    while stack and stack[-1] == name:
        stack.pop()
        count += 1
    return count


def _leads_out(path: str) -> CarrelError:
    return path_syntax.outside(f"A link on {quoted(path)} leads out of the workspace.", ".")
