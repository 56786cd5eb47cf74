"""Which files a search covers: those below a path that a glob chooses, in path order, without `.git` and links.

`search_files` and `find_passages` both walk the workspace this way.
"""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from carrel.files.folder_cache import cached_folder
from carrel.files.globs import compile_glob
from carrel.jail import Entry
from carrel.jail.walk import walk_runs
from carrel.search.events import Position


class FileBatch(NamedTuple):
    """Regular files of one folder that follow each other in path order."""

    folder: int
    """Its descriptor, which is open until the next batch is taken."""
    prefix: str
    """Its path with a `/`. Empty for the workspace's root."""
    names: list[str]


class UnreadableFolder(NamedTuple):
    """A folder that would not open."""

    prefix: str
    error: OSError


@dataclass(frozen=True)
class SearchedFiles:
    """The files at or below `top` that `glob` chooses, or one searcher's share of them."""

    top: Entry
    glob: str | None
    share: int = 0
    shares: int = 1
    """Processes with one hash seed split the files by name, so that each keeps meeting the same ones."""

    def batches(self, after: str = "") -> Generator[FileBatch | UnreadableFolder, None, None]:
        """The files behind the path `after`, and between them the folders that would not open."""
        top = self.top
        glob = compile_glob(self.glob, top.prefix) if self.glob else None
        unreadable: list[UnreadableFolder] = []

        def enter(path: str) -> bool:
            _, _, name = path.removeprefix(top.scope.prefix).rpartition("/")
            return name != ".git" and (glob is None or glob.reaches(path))

        def on_error(path: str, error: OSError) -> None:
            if self.share == 0 and path + "/" > after and not isinstance(error, FileNotFoundError):
                unreadable.append(UnreadableFolder(path + "/", error))

        if top.kind != "directory":
            prefix = top.path.removesuffix(top.name)
            if self.share == 0 and top.path > after and (glob is None or glob.select(prefix, [top.name])):
                yield FileBatch(top.folder, prefix, [top.name])
            return
        with closing(walk_runs(top, enter=enter, after=after, on_error=on_error, read=cached_folder)) as runs:
            for folder, prefix, names, other_kinds in runs:
                while unreadable:
                    yield unreadable.pop(0)
                if self.shares > 1:
                    names = [name for name in names if hash(name) % self.shares == self.share]
                if other_kinds:
                    names = [name for name in names if name not in other_kinds]
                if glob:
                    names = glob.select(prefix, names)
                if names:
                    yield FileBatch(folder, prefix, names)
        yield from unreadable

    def count_from(self, position: Position) -> int:
        """The number of files that a search at this position has not searched to their end."""
        batches = self.batches(position.searched_up_to())
        return sum(len(batch.names) for batch in batches if isinstance(batch, FileBatch))
