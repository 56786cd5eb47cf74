"""The part of a workspace that one caller may read, and the part that it may write. No file is opened.

Every path here is real: relative to the root, free of links, and spelled as it is stored. In a reference, each
starts with the scope's `prefix`, as `firm:leases` does.
"""

from collections.abc import Sequence

from carrel.errors import CarrelError, quoted

_MOST_NAMED = 20


class Area:
    """Some files and folders, each folder with all below it."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = tuple(dict.fromkeys(paths))
        self.is_everything = "." in self.paths
        self.prefixes = ("",) if self.is_everything else tuple(path + "/" for path in self.paths)
        above = {"."}
        for path in self.paths:
            above.update(path[:end] for end, letter in enumerate(path) if letter == "/")
        self.ways = frozenset(folder for folder in above if folder not in self)
        """The folders that lead to it from the root, and are not part of it."""

    def __contains__(self, path: str) -> bool:
        return (path + "/").startswith(self.prefixes)

    def __str__(self) -> str:
        more = len(self.paths) - _MOST_NAMED
        named = ", ".join(map(quoted, self.paths[:_MOST_NAMED]))
        return f"{named} and {more} more" if more > 0 else named


class Scope:
    """The paths that a caller may read, and those that it may write. What may be written may be read.

    Left out, `read` is everything, and `write` is what may be read.
    """

    def __init__(
        self,
        read: Sequence[str] | None = None,
        write: Sequence[str] | None = None,
        references: Sequence[str] = (),
        prefix: str = "",
    ) -> None:
        self.references = list(references)
        """Where `read` is given: what may also be read in references, such as `firm:` or `firm:leases`."""
        self.prefix = prefix
        """What every path starts with: nothing in the caller's own workspace, and `firm:` in a reference."""
        self.root = prefix or "."
        self.read = None if read is None else list(read)
        self.write = None if write is None else list(write)
        self.readable = Area(["."] if read is None else [*read, *(write or ())])
        self.writable = self.readable if write is None else Area(write)
        self.hides = not self.readable.is_everything

    def prefix_of(self, folder: str) -> str:
        """What stands before each name in a folder's paths: `a/` for `a`, and no slash for the root."""
        return self.prefix if folder == self.root else folder + "/"

    def in_reference(self, name: str) -> "Scope | None":
        """This caller's scope in the reference of that name. None if it does not exist for them."""
        prefix = name + ":"
        if self.read is None or prefix in self.references:
            return Scope(prefix=prefix)
        paths = [path for path in self.references if path.startswith(prefix)]
        return Scope(paths, prefix=prefix) if paths else None

    def shows(self, path: str, kind: str | None = "directory") -> bool:
        """Whether it exists for this caller. Of what lies on the way to a readable path, only folders do."""
        area = self.readable  # `path in area` would be one more call for each name of each path
        return (path + "/").startswith(area.prefixes) or (kind == "directory" and path in area.ways)

    def require_writable(self, path: str, *, new: bool = False) -> None:
        """Refuse unless a path that Carrel worked out may be written. It is named only if the caller may know it.

        What is `new` replaces nothing, and may be a folder on the way to a writable path.
        """
        if path not in self.writable and not (new and path in self.writable.ways):
            raise self.forbidden(path if self.shows(path) else None)

    def forbidden(self, path: str | None) -> CarrelError:
        """The refusal to write a path, which says where the caller may write."""
        paths = self.writable.paths
        what = quoted(path) if path else "all that this would change"
        return CarrelError(
            "forbidden",
            f"This access may not write {what}. Nothing was changed.",
            f"It may write only at or below {self.writable}." if paths else "It may write nowhere.",
            writable=list(paths),
        )


WHOLE = Scope()
