"""The rules of undo: planning the reverse of some changes, and of nothing else, as `git revert` does.

`Reverter.revert` works in two passes. First each file's changes are reversed, newest first, which gives what it
should hold and where it should be:

    removed   it comes back
    edited    the edit is merged out (`reverse_edits.py`), unless later edits touch the same lines
    moved     it goes back, unless it has been moved on or deleted since
    made      it goes, unless its content has changed since

Only then are the files put in their places. So a name that a file had only for a while is never in the way. Later
work that prevents any of this is an `Obstacle`. With `accepts_deletes` a later delete is none: the file stays deleted.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from carrel.change.content_reader import ContentReader
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Node
from carrel.files.states import State, same
from carrel.history.file_identity import FileChange, NameInFolder, TrackedFile, join_path
from carrel.history.finish_plan import NOT_KEPT
from carrel.history.reverse_edits import reverse_edit, was_reversed_by
from carrel.history.timeline import Timeline
from carrel.history.without_moves import ChangesToRevert, path_given_places, places_before


class Obstacle(NamedTuple):
    """Later work that keeps a file's changes from being taken back."""

    file: TrackedFile
    path: str
    """Where the later work is now."""
    since: int
    """The change after which it came."""


@dataclass(eq=False)
class _FileOutcome:
    """What is to become of one file."""

    file: TrackedFile
    node: Node | None
    """None while it is gone."""
    place: NameInFolder
    """Where it is to be."""
    changes: list[FileChange] = field(default_factory=list)
    """Those that have been reversed so far, newest first."""
    goes: bool = False
    """It is to be removed."""

    @property
    def since(self) -> int:
        """The id of the earliest change that has been reversed so far."""
        return self.changes[-1].id if self.changes else 0


class Reverter:
    """Plans one undo. Later work that is in the way goes into `obstacles` or, with `force`, is replaced."""

    def __init__(
        self, plan: Plan, timeline: Timeline, reader: ContentReader, *, force: bool, accepts_deletes: bool
    ) -> None:
        self.obstacles: list[Obstacle] = []
        self._plan = plan
        self._timeline = timeline
        self._reader = reader
        self._force = force
        self._accepts_deletes = accepts_deletes
        self._outcomes: dict[TrackedFile, _FileOutcome] = {}
        self._folders_in_use: list[_FileOutcome] = []

    def revert(self, to_revert: ChangesToRevert) -> None:
        """Put the reverse of these changes into the plan. It is of use only if `obstacles` is empty afterwards."""
        returning = {change.file for change in to_revert.changes if change.verb == "removed"}
        by_file: dict[TrackedFile, list[FileChange]] = {file: [] for file in to_revert.carried_files}
        for change in to_revert.changes:
            file = change.file if change.file in returning else change.file.successor
            by_file.setdefault(file, []).append(change)
        for file, changes in by_file.items():
            place = file.place.value
            if place is None or _would_come_and_go(file, changes):
                continue
            is_gone = file.is_deleted or (file.removal is not None and file in returning)
            node = None if is_gone else self._plan.node(file.path)
            outcome = _FileOutcome(file, node, place)
            self._outcomes[file] = outcome
            self._reverse_all(outcome, changes)
        self._rearrange(to_revert)

    def insist_on_folders(self) -> None:
        """Treat others' files in a folder that should go as later work in the way. Without this, it just stays."""
        for outcome in self._folders_in_use:
            path = outcome.file.path
            if not self._force:
                self._add_obstacle(outcome, path)
            elif self._plan.node(path):
                self._plan.remove(path)

    def _reverse_all(self, outcome: _FileOutcome, changes: list[FileChange]) -> None:
        """Reverse one file's changes, which are given oldest first."""
        moves = [change for change in changes if change.source]
        is_made = bool(changes) and changes[0].verb == "made"
        first_place = moves[0].source if moves else None
        is_back_already = outcome.node and first_place and first_place.path == outcome.place.path
        for change in reversed(with_edits_joined(changes)):
            outcome.changes.append(change)
            if change.verb == "removed":
                self._reverse_removal(outcome, change)
            elif outcome.node is None and self._accepts_deletes:
                if change.source and outcome.place == change.place and not is_made:
                    outcome.place = change.source  # for what returns into a deleted folder
            elif change.verb == "edited":
                self._reverse_edit(outcome, change)
            elif change.verb == "made":
                self._reverse_creation(outcome, change)
            elif is_back_already and change.source:
                outcome.place = change.source
            else:
                self._reverse_move(outcome, change, is_made=is_made)
        if outcome.node:
            outcome.node.reverses += dict.fromkeys(change.id for change in changes)

    def _reverse_removal(self, outcome: _FileOutcome, change: FileChange) -> None:
        wanted = change.before
        if wanted is None or wanted.kind == "other":  # a pipe or a device holds nothing
            return
        if outcome.node is None:
            outcome.node = _returning_node(outcome.file, wanted)
            outcome.place = change.place or outcome.place
        elif outcome.goes or outcome.file.is_folder:
            self._plan.fill(outcome.node, wanted)
            if outcome.file.is_folder:
                outcome.node.revives = change.id
        outcome.goes = False

    def _reverse_edit(self, outcome: _FileOutcome, change: FileChange) -> None:
        before = change.before
        after = change.after
        node = outcome.node
        if before is None or after is None or same(before, after):
            return
        if node and reverse_edit(self._plan, self._reader, node, before, after):
            return
        if change.implied:  # the header that a move gave a note must not keep the move from being taken back
            return
        if any(
            was_reversed_by(self._plan, self._reader, change, undo) for undo in outcome.file.unexplained_undos
        ):
            return
        if not self._force:
            self._add_obstacle(outcome, outcome.file.path)
        elif node and (node.kind == "directory") == outcome.file.is_folder:
            self._plan.fill(node, before)
        else:
            outcome.node = _returning_node(outcome.file, before)

    def _reverse_creation(self, outcome: _FileOutcome, change: FileChange) -> None:
        if outcome.node is None or change.after is None:
            return
        now = self._plan.state_of(outcome.node)
        is_as_made = (now.kind, now.digest) == (change.after.kind, change.after.digest)
        outcome.goes = is_as_made or self._force
        if not outcome.goes:
            self._add_obstacle(outcome, outcome.file.path)

    def _reverse_move(self, outcome: _FileOutcome, change: FileChange, *, is_made: bool) -> None:
        """Send a file back to a move's source. `is_made` says that the undo also takes back its creation."""
        assert change.source is not None
        assert change.place is not None
        node = outcome.node
        file = outcome.file
        is_missing = node is None or (node.kind == "directory") != file.is_folder
        was_moved_on = outcome.place.path not in (change.place.path, change.source.path)
        if is_missing or was_moved_on:
            if is_made:  # it is going to be removed, wherever it is by now
                return
            if not self._force:
                self._add_obstacle(outcome, file.path)
                return
        if is_missing:
            if not change.after:
                return
            if not file.is_folder:
                outcome.node = _returning_node(file, change.after)
            elif node:  # a file has the folder's name now, and stays
                return
        outcome.place = change.source

    def _rearrange(self, to_revert: ChangesToRevert) -> None:
        """The second pass: take out of the plan's tree all that goes or moves, and then put each file in its place."""
        destinations = self._destinations(to_revert)
        self._spare_folders_in_use(destinations)
        leaving = set()
        for outcome in self._outcomes.values():
            if outcome.node and outcome.node.origin and (outcome.goes or outcome in destinations):
                leaving.add(outcome.node.origin)
        for path in sorted(leaving, reverse=True):  # what a folder holds leaves before it does
            self._plan.remove(path)
        arriving = [outcome for outcome in destinations if not outcome.goes]
        # Folders before what they hold. At one depth, the file whose change is the latest comes first.
        arriving.sort(key=lambda outcome: (destinations[outcome].count("/"), -outcome.since))
        placed: set[Node] = set()
        for outcome in arriving:
            if outcome.node and outcome.node not in placed:
                placed.add(outcome.node)
                self._arrive(outcome, outcome.node, destinations[outcome])

    def _destinations(self, to_revert: ChangesToRevert) -> dict[_FileOutcome, str]:
        """The final path of each file that returns or changes its place."""
        present = [outcome for outcome in self._outcomes.values() if outcome.node]
        # A folder that stays deleted has a place too, for what returns into it.
        moved_back = [
            outcome for outcome in self._outcomes.values() if outcome.place != outcome.file.place.value
        ]
        places = {outcome.file: outcome.place for outcome in present + moved_back}
        carried_places = places_before(to_revert.folder_moves) | places
        destinations = {}
        for outcome in present:
            file = outcome.file
            own_path = path_given_places(places, file)
            path = path_given_places(carried_places, file) if file in to_revert.carried_files else own_path
            is_carried = path != own_path and outcome.place.folder not in to_revert.carried_files
            is_new = outcome.node is not None and outcome.node.origin is None
            if not (is_new or is_carried or outcome.place != file.place.value):
                continue
            if path is None:  # not even `force` can put a folder into itself
                self._add_obstacle(outcome, file.path)
            else:
                destinations[outcome] = path
        return destinations

    def _spare_folders_in_use(self, destinations: dict[_FileOutcome, str]) -> None:
        """Keep the folders that are still needed. One goes only if all that it holds leaves, and nothing comes to
        it.
        """
        outcomes = self._outcomes.values()
        leaving = {other.node for other in outcomes if other.goes or other in destinations}
        needed = {other.place.folder for other in destinations if not other.goes}
        arriving_folders = {
            destinations[other] for other in destinations if other.file.is_folder and not other.goes
        }
        going = [other for other in outcomes if other.goes and other.file.is_folder]
        for outcome in sorted(going, key=lambda other: other.file.path, reverse=True):
            node = outcome.node
            file = outcome.file
            if node is None or node.kind != "directory":
                continue
            is_filled = not leaving.issuperset(self._plan.children(node).values())
            if is_filled or file in needed or (file.is_stand_in and file.path in arriving_folders):
                outcome.goes = False
                needed.add(outcome.place.folder)
                if outcome not in destinations:
                    leaving.discard(node)
                if is_filled and not outcome.changes[-1].implied:
                    self._folders_in_use.append(outcome)

    def _arrive(self, outcome: _FileOutcome, node: Node, path: str) -> None:
        """Put a node at its final path, dealing with whatever is there or in place of one of its folders."""
        blocking = self._plan.blocking(path)
        there = self._plan.node(blocking or path)
        if there is None:
            self._plan.attach(path, node)
        elif not blocking and node.kind == there.kind == "directory" and self._may_merge(node, there):
            self._merge(outcome, node, path)
        elif not blocking and node.origin is None and same(node.wanted, self._plan.state_of(there)):
            return  # an equal file is there already
        elif node.origin is None and node.content is None and not self._is_kept(node.wanted):
            self._plan.skipped[path] = NOT_KEPT  # nothing goes for what cannot come
        elif self._force:
            self._plan.remove(blocking or path)
            self._plan.attach(path, node)
        else:
            self._add_obstacle(outcome, there.origin or blocking or path)

    def _may_merge(self, folder: Node, there: Node) -> bool:
        """Whether a folder that arrives may join the one that is `there`.

        A deleted folder's files return beside any new ones. A moved folder's join only those that went back
        before.
        """
        if folder.origin is None or there.origin is None:
            return True
        return self._timeline.find(there.origin, is_folder=True).is_stand_in

    def _merge(self, outcome: _FileOutcome, folder: Node, path: str) -> None:
        there = self._plan.node(path)
        assert there is not None
        if folder.origin is None and folder.wanted:
            self._plan.put(path, folder.wanted)
            there.revives = folder.revives
            there.reverses += folder.reverses
        for name, child in list(self._plan.children(folder).items()):
            self._arrive(outcome, child, join_path(path, name))

    def _is_kept(self, state: State | None) -> bool:
        return state is None or state.digest is None or self._reader.has(state.digest)

    def _add_obstacle(self, outcome: _FileOutcome, path: str) -> None:
        """Note that later work at this path is in the way."""
        self.obstacles.append(Obstacle(outcome.file, path, outcome.since))


def _would_come_and_go(file: TrackedFile, changes: list[FileChange]) -> bool:
    """Whether these changes made a file that is deleted by now, which leaves nothing to do.

    Not so for a folder, which may have held others' files.
    """
    return bool(changes) and changes[0].verb == "made" and file.is_deleted and not file.is_folder


def _returning_node(file: TrackedFile, state: State) -> Node:
    return Node(state.kind, wanted=state, revives=file.removal.change_id if file.removal else None)


def with_edits_joined(changes: list[FileChange]) -> list[FileChange]:
    """One file's changes, with each edit that follows straight on an edit or on the making joined to that one."""
    result: list[FileChange] = []
    last_write: int | None = None  # the position in `result` of the change that an edit may join
    for change in changes:
        if change.verb == "edited" and last_write is not None:
            earlier = result[last_write]
            if same(earlier.after, change.before):
                implied = earlier.implied and change.implied
                result[last_write] = replace(earlier, after=change.after, implied=implied)
                continue
        if change.verb == "removed":
            last_write = None
        elif change.verb != "moved":
            last_write = len(result)
        result.append(change)
    return result
