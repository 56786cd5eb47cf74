"""Paths such as `firm:leases/a.docx`, which lie in a folder of another workspace that is lent for reading.

`References.jail_for` is the one place that decides whether a path is such a one. It gives a `LentJail`, whose real
paths all start with `firm:`. So whatever is made from them, a result, a hint or a page token, can be passed back.
`workspaces/loans.py` says what is lent.
"""

from abc import ABC, abstractmethod

from carrel.errors import CarrelError, quoted
from carrel.jail import path_syntax
from carrel.jail.jail import Jail
from carrel.jail.locations import Location
from carrel.jail.scope import Scope


class LentJail(Jail):
    """A folder of another workspace, as the root of a jail. Its `root` is that workspace's, as its caches need."""

    def __init__(self, home: Jail, workspace_id: str, folder: Location, scope: Scope) -> None:
        vars(self).update(vars(home))
        self.home = home
        """The whole workspace, for its index. No caller is shown its paths."""
        self.workspace_id = workspace_id
        self.scope = scope
        self._folder_prefix = folder.prefix
        self.fd = folder.open_folder()

    def stored_path(self, path: str) -> str:
        return self._folder_prefix + path.removeprefix(self.scope.prefix)

    def shown_path(self, stored_path: str) -> str:
        """The reverse of `stored_path`."""
        return self.scope.prefix + stored_path.removeprefix(self._folder_prefix)

    def locate(self, path: str, *, follow: bool = True) -> Location:
        inner = path.removeprefix(self.scope.prefix)
        try:
            return super().locate("./" + inner, follow=follow)
        except CarrelError as error:
            if error.code != "outside_workspace":
                raise
            raise CarrelError(
                "outside_workspace",
                f"{quoted(path)}, or a link on it, leads out of the reference.",
                f"Only what lies in {quoted(self.scope.root)} is lent. List that to see it.",
            ) from None

    def locate_exactly(self, path: str) -> Location:
        return super().locate_exactly(path.removeprefix(self.scope.prefix))

    def _from_root(self, target: str) -> str | None:
        in_workspace = super()._from_root(target)
        if in_workspace is None:
            return None
        return path_syntax.below(f"/{self._folder_prefix}".removesuffix("/"), in_workspace)


class References(ABC):
    """A workspace's references, as far as they exist for one caller, during one call."""

    @abstractmethod
    def names(self) -> dict[str, bool]:
        """The name of each, in order, and whether it can still be read."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether there is one of this name, even if it has ended."""

    @abstractmethod
    def open(self, name: str) -> LentJail:
        """The jail of one that it `has`, which stays open until the call ends. One that has ended is refused."""

    def jail_for(self, path: str, own: Jail) -> LentJail | None:
        """The jail of the reference that a path names. None if it is a path of the caller's `own` workspace."""
        path_syntax.check_text(path, own.settings)
        if name := self._named_by(path, own):
            return self.open(name)
        self._refuse_if_mistyped(path, own)
        return None

    def refuse_if_named(self, path: str, own: Jail) -> None:
        """Refuse a path in a reference, where it would be written or looked up in history."""
        if name := self._named_by(path, own):
            raise CarrelError(
                "forbidden",
                f"{quoted(path)} is in the reference {quoted(name)}, which is read-only and lends no history. "
                "Nothing was changed.",
                "Read its present files with read_file. To change one, copy it into this workspace with copy_file.",
                for_programs=True,
                reference=name,
            )

    def _named_by(self, path: str, own: Jail) -> str | None:
        """The reference that a path names. If the workspace has a file that it could also mean, it is refused."""
        name = path_syntax.reference_name(path)
        if name is None or not self.has(name):
            return None
        first_name = _first_name(path)
        if first_name != f"{name}:." and own.has_in_root(first_name):
            here = f"./{path}"
            there = path.replace(":", ":./", 1)
            raise CarrelError(
                "invalid_path",
                f"{quoted(path)} could be in the reference {quoted(name)}, but this workspace has "
                f"{quoted(first_name)} too.",
                f"Give {quoted(here)} for this workspace's, or {quoted(there)} for the reference's.",
                similar_paths=[here, there],
            )
        return name

    def _refuse_if_mistyped(self, path: str, own: Jail) -> None:
        name = path_syntax.reference_name(path)
        if name is None or own.has_in_root(_first_name(path)):
            return
        if others := [quoted(f"{other}:") for other in self.names()]:
            raise CarrelError(
                "not_found",
                f"{quoted(path)} does not exist, and there is no reference {quoted(name)}.",
                f"The references are {', '.join(others)}.",
                path=path,
                similar_paths=[],
            )


def _first_name(path: str) -> str:
    return path.replace("\\", "/").partition("/")[0]
