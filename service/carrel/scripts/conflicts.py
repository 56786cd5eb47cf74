"""The check that a script's plan, which was made without the lock, still fits the workspace.

Anyone may have changed files while the script ran. Their work must not be lost, so the script is refused if it would
replace, move or delete a file that has changed since it read it, or something that it never saw.
"""

from typing import NamedTuple

from carrel.change.plan import Plan
from carrel.change.plan_nodes import Addition, Node
from carrel.errors import CarrelError, quoted
from carrel.file_cache import fingerprint, settled
from carrel.files.folder_cache import cached_folder
from carrel.files.states import ExaminedEntry, examine_at, same
from carrel.files.versions import HASHED_UP_TO, digest_of_file
from carrel.jail import Jail, OpenFile
from carrel.jail.walk import visible_part
from carrel.operations.append import append, ending_of


class _Seen(NamedTuple):
    mark: tuple[int, ...]
    digest: str | None
    """Only for a file so fresh that a further change might leave it the same mark."""


class FilesRead:
    """How each file on disk was when the script first read it."""

    def __init__(self) -> None:
        self._seen: dict[str, _Seen] = {}
        self.copied: set[str] = set()
        """The files that it has copied. Their content is taken only when the change is made."""

    def __contains__(self, origin: str) -> bool:
        return origin in self._seen

    def note(self, origin: str, file: OpenFile) -> None:
        if origin not in self._seen:
            needs_digest = not settled(file.stat) and file.stat.st_size <= HASHED_UP_TO
            self._seen[origin] = _Seen(fingerprint(file.stat), digest_of_file(file) if needs_digest else None)

    def note_at(self, jail: Jail, origin: str) -> None:
        """Note a file that a tool has read for the script."""
        if origin not in self._seen:
            with examine_at(jail, origin) as found:
                if found and found.file:
                    self.note(origin, found.file)

    def has_changed(self, origin: str, found: ExaminedEntry) -> bool:
        seen = self._seen.get(origin)
        if seen is None:
            return False
        if fingerprint(found.status) != seen.mark:
            return True
        return seen.digest is not None and seen.digest != found.state.digest


def fit_to_disk(plan: Plan, files_read: FilesRead) -> None:
    """Refuse a plan that others' changes have overtaken, and bring the rest of it up to date. Hold the lock."""
    slots = plan.slots()
    for node in list(plan.on_disk()):
        assert node.origin is not None
        is_touched = node.wanted is not None or slots.get(node) != node.home
        if is_touched or node.origin in files_read.copied:
            _fit_node(plan, node, node.origin, files_read, is_deleted=node not in slots)
        elif node in plan.changed_folders:
            _require_folder(plan, node.origin)
    for path, node in plan.walk():
        if plan.node_on_disk(path) is None:  # the script found this name free
            node.may_replace = False


def _fit_node(plan: Plan, node: Node, origin: str, files_read: FilesRead, *, is_deleted: bool) -> None:
    with examine_at(plan.jail, origin) as found:
        if found is None or found.entry.kind != node.kind or files_read.has_changed(origin, found):
            raise _overtaken(origin)
        if node.kind == "directory":
            if is_deleted:
                _require_nothing_new(plan, origin)
        elif node.is_relied_on:
            if not same(found.state, node.found):
                raise _overtaken(origin)
        elif origin in files_read:
            node.found = found.state
            node.is_relied_on = True  # against other programs, from now until it is published
        else:
            node.found = None
            if node.addition and not is_deleted and not same(found.state, node.addition.before):
                _append_again(plan, node, node.addition, found)


def _append_again(plan: Plan, node: Node, addition: Addition, found: ExaminedEntry) -> None:
    """Put an append behind what others have added meanwhile."""
    path = found.entry.path
    ending = ending_of(plan.jail, found, addition.ending.named)
    if plan.node(path) is not node or ending.encoding.codec != addition.ending.encoding.codec:
        raise _overtaken(path)
    node.wanted = None
    node.addition = None
    plan.admit(-len(addition.data), files=0)
    append(plan, found, ending, addition.data)


def _require_folder(plan: Plan, origin: str) -> None:
    with plan.jail.locate_if_possible(origin) as location:
        if location is None or location.kind != "directory":
            raise _overtaken(origin)


def _require_nothing_new(plan: Plan, folder: str) -> None:
    with plan.jail.folder_at(folder) as opened:
        names = visible_part(cached_folder(opened.folder), folder + "/", plan.jail.scope).names
    for name in names:
        if plan.node_on_disk(f"{folder}/{name}") is None:
            raise _overtaken(f"{folder}/{name}")


def _overtaken(path: str) -> CarrelError:
    return CarrelError(
        "version_conflict",
        f"Someone else changed {quoted(path)} while the script ran. Nothing was changed.",
        "Run the script again if it still fits.",
        path=path,
    )
