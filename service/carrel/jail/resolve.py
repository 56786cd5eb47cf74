"""`Jail`, which resolves a caller's path to a place inside one workspace, or refuses it.

It opens each name relative to the last with O_NOFOLLOW, and follows links itself. The kernel never sees more than
one name at a time, so no link, whenever it is planted, can take it anywhere.
Checking a whole path first and opening it afterwards would race.

A jail has a scope. Each name is held against it as it is reached, so a hidden name is a missing one, also
in the middle of a link's target.

A path such as `firm:a.txt` belongs to another jail (`references.py`). Whoever only reads asks `route` for that one.
`locate` refuses such a path, so nothing is ever written there.
"""

import copy
import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from carrel import disk
from carrel.datadir import NOTES
from carrel.errors import CarrelError, quoted
from carrel.jail import path_syntax
from carrel.jail.entries import FOLDER_FLAGS, kind_of
from carrel.jail.letter_case import ignores_case, stored_name
from carrel.jail.locations import Location, Parent, WithinFileError
from carrel.jail.names import MAX_NAME_BYTES, lookalikes
from carrel.jail.scope import WHOLE, Scope
from carrel.results.files import Kind
from carrel.text.lookalikes import composed

if TYPE_CHECKING:  # the parser and searcher processes start without pydantic
    from carrel.jail.references import References
    from carrel.settings import Settings

_MAX_LINKS = 40
_MAX_STEPS = 512
"""Names looked up for one path, those in its links too. The limit on a path's own depth comes on top."""


class _HiddenTargetError(CarrelError):
    """A link leads to nothing that the scope shows. Its text is not told, since it may hold a hidden name."""

    def __init__(self, asked: str) -> None:
        super().__init__(
            "not_found",
            f"{quoted(asked)} does not exist: a link on it leads to nothing.",
            "list_files shows what its folder holds.",
            for_programs=True,
            similar_paths=[],
        )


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
        self.ignores_case = ignores_case(root, self.fd)
        self._verbatim: tuple[Callable[[str], bool], ...] = ()
        self.references: References | None = None
        """Those that its caller may read. A jail that is opened for upkeep has none."""

    def route(self, path: str) -> "Jail":
        """The jail in which a caller's path is read: this one, or that of the reference which it names."""
        if self.references is None or ":" not in path:
            return self
        return self.references.jail_for(path, self) or self

    def stored_path(self, path: str) -> str:
        """A real path as the workspace that holds it spells it, for that workspace's caches."""
        return path

    def has_in_root(self, name: str) -> bool:
        """Whether the root has this very name, for the caller."""
        return self._find(self.fd, [], name) is not None

    def whole(self) -> "Jail":
        """This jail without its scope, for bookkeeping that no caller is shown. Do not close it."""
        if self.scope is WHOLE:
            return self
        whole = copy.copy(self)
        whole.scope = WHOLE
        return whole

    def verbatim(self, applies_to: Callable[[str], bool] = lambda path: True) -> "Jail":
        """This jail, in which a name never stands for its look-alike. Do not close it.

        It is for names that were copied and not typed, as an upload's are. Unicode normal forms are still one name.
        `applies_to` is asked about a path that does not exist, whose last name has a look-alike.
        """
        verbatim = copy.copy(self)
        verbatim._verbatim = (*self._verbatim, applies_to)
        return verbatim

    def locate(self, path: str, *, follow: bool = True) -> Location:
        """Resolve a caller's path. With `follow` off, a link at its very end is itself the result."""
        path_syntax.check_text(path, self.settings)
        if self.references and ":" in path:
            self.references.refuse_if_named(path, self)
        if "\\" in path:
            if location := self._with_backslash_in_a_name(path, follow):
                return location
            path = path.replace("\\", "/")
        names = path_syntax.split(path, self.root, self._in_root)
        path_syntax.check_depth(len(names), self.settings)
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
        return self._descend(_names_of(path), follow=False, exact=True)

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
        """Open a folder that Carrel itself reported. The root's path is empty here."""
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
                    raise _HiddenTargetError(self._path_of(names))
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

    def _in_root(self, name: str) -> bool:
        _, kind, _ = self._look_up(self.fd, [], name, exact=False)
        return kind is not None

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

    def _with_backslash_in_a_name(self, path: str, follow: bool) -> Location | None:
        """What exists at this path if its backslashes are parts of names, as another program may make them."""
        names = _names_of(path)
        if path.startswith("/") or ".." in names:
            return None
        with suppress(CarrelError):
            location = self._descend(names, follow=follow, exact=False)
            if location.kind is not None:
                return location
            location.close()
        return None


def _respelling(typed: str, stored: str) -> list[tuple[str, str]]:
    """The pair for `respelled`, unless the two are one name: in two Unicode forms, or as `notes` and `Notes`."""
    if typed == stored or composed(typed) == composed(stored) or (typed, stored) == (NOTES.lower(), NOTES):
        return []
    return [(typed, stored)]


def _names_in_target(target: str, depth: int) -> list[str]:
    """The names that lead to a link's target from the link's folder, which is `depth` below the root."""
    names = _names_of(target)
    if target.startswith("/"):
        return [".."] * depth + names
    return names


def _names_of(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _pop_all(stack: list[str], name: str) -> int:
    count = 0
    while stack and stack[-1] == name:
        stack.pop()
        count += 1
    return count


def _leads_out(path: str) -> CarrelError:
    return path_syntax.outside(f"A link on {quoted(path)} leads out of the workspace.", ".")
