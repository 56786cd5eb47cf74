"""`Jail`, an open workspace, and the ways to ask it for a path. `resolve.py` follows the path's names.

A path such as `firm:a.txt` belongs to another jail (`references.py`). Whoever only reads asks `route` for that one.
`locate` refuses such a path, so nothing is ever written there.
"""

import copy
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from carrel.errors import CarrelError
from carrel.jail import path_syntax
from carrel.jail.entries import FOLDER_FLAGS
from carrel.jail.locations import Location, Parent
from carrel.jail.resolve import HiddenTargetError, Resolver, names_of
from carrel.jail.scope import WHOLE, Scope

if TYPE_CHECKING:  # the parser and searcher processes start without pydantic
    from carrel.jail.references import References
    from carrel.settings import Settings


class Jail(Resolver):
    """A workspace's root, held open. Close it, or use it in a `with`."""

    def __init__(self, root: str, settings: "Settings", scope: Scope = WHOLE) -> None:
        try:
            fd = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
        except (FileNotFoundError, NotADirectoryError):
            raise CarrelError(
                "unavailable",
                "The workspace's folder is missing on the server.",
                "Ask the operator to run `carrel doctor` and to put the folder back.",
                for_programs=True,
            ) from None
        super().__init__(fd, root, scope)
        self.settings = settings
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
        except HiddenTargetError:
            raise self.scope.forbidden(path) from None
        if location.path not in self.scope.writable:
            location.close()
            raise self.scope.forbidden(location.path)
        return location

    def locate_exactly(self, path: str) -> Location:
        """Resolve a path that Carrel itself reported earlier: no other spellings, and no links at all."""
        return self._descend(names_of(path), follow=False, exact=True)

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

    def _in_root(self, name: str) -> bool:
        _, kind, _ = self._look_up(self.fd, [], name, exact=False)
        return kind is not None

    def _with_backslash_in_a_name(self, path: str, follow: bool) -> Location | None:
        """What exists at this path if its backslashes are parts of names, as another program may make them."""
        names = names_of(path)
        if path.startswith("/") or ".." in names:
            return None
        with suppress(CarrelError):
            location = self._descend(names, follow=follow, exact=False)
            if location.kind is not None:
                return location
            location.close()
        return None
