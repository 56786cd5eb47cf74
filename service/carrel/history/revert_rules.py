"""The rules of undo: planning the reverse of some changes, and of nothing else, as `git revert` does.

First each thing's changes are reversed, newest first, which gives what it should hold and where it should be. Only
then are the things put in their places. So a name that a file had only for a while is never in the way.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from carrel.change.content_reader import ContentReader
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Node
from carrel.files.states import State, same
from carrel.history.file_identity import Place, Thing, ThingChange, joined
from carrel.history.finish_plan import NOT_KEPT
from carrel.history.reverse_edits import reverse_edit, took_out
from carrel.history.timeline import Timeline
from carrel.history.without_moves import Selection, path_with, places_before


class Obstacle(NamedTuple):
    """Later work that keeps a thing's changes from being taken back."""

    thing: Thing
    path: str
    """Where the later work is now."""
    since: int
    """The change after which it came."""


@dataclass(eq=False)
class _Outcome:
    """What is to become of one thing."""

    thing: Thing
    node: Node | None
    place: Place
    changes: list[ThingChange] = field(default_factory=list)
    """Those that have been reversed so far, newest first."""
    goes: bool = False

    @property
    def since(self) -> int:
        return self.changes[-1].id if self.changes else 0


class Reverter:
    """Where later work is in the way, that goes into `obstacles`, or with `force` is replaced."""

    def __init__(self, plan: Plan, timeline: Timeline, kept: ContentReader, *, force: bool) -> None:
        self.obstacles: list[Obstacle] = []
        self._plan = plan
        self._timeline = timeline
        self._kept = kept
        self._force = force
        self._outcomes: dict[Thing, _Outcome] = {}
        self._folders_in_use: list[_Outcome] = []

    def revert(self, selection: Selection) -> None:
        returning = {change.thing for change in selection.changes if change.verb == "removed"}
        by_thing: dict[Thing, list[ThingChange]] = {thing: [] for thing in selection.passengers}
        for change in selection.changes:
            thing = change.thing if change.thing in returning else change.thing.successor
            by_thing.setdefault(thing, []).append(change)
        for thing, changes in by_thing.items():
            if thing.place.value and not _would_come_and_go(thing, changes):
                is_gone = thing.is_deleted or (thing.removal is not None and thing in returning)
                node = None if is_gone else self._plan.node(thing.path)
                self._outcomes[thing] = _Outcome(thing, node, thing.place.value)
                self._reverse_all(self._outcomes[thing], changes)
        self._rearrange(selection)

    def insist_on_folders(self) -> None:
        """A new folder stays for the sake of others' files. Make that a conflict instead."""
        for outcome in self._folders_in_use:
            path = outcome.thing.path
            if not self._is_refused(outcome, path) and self._plan.node(path):
                self._plan.remove(path)

    def _reverse_all(self, outcome: _Outcome, changes: list[ThingChange]) -> None:
        moves = [change for change in changes if change.source]
        is_made = bool(changes) and changes[0].verb == "made"
        first_place = moves[0].source if moves else None
        is_home = outcome.node and first_place and first_place.path == outcome.place.path
        for change in reversed(with_edits_joined(changes)):
            outcome.changes.append(change)
            if change.verb == "removed":
                self._bring_back(outcome, change)
            elif change.verb == "edited":
                self._unedit(outcome, change)
            elif change.verb == "made":
                self._unmake(outcome, change)
            elif is_home and change.source:
                outcome.place = change.source
            else:
                self._unmove(outcome, change, is_made=is_made)
        if outcome.node:
            outcome.node.reverses += dict.fromkeys(change.id for change in changes)

    def _bring_back(self, outcome: _Outcome, change: ThingChange) -> None:
        wanted = change.before
        if wanted is None or wanted.kind == "other":  # a pipe or a device holds nothing
            return
        if outcome.node is None:
            outcome.node = _returning(outcome.thing, wanted)
            outcome.place = change.place or outcome.place
        elif outcome.goes or outcome.thing.is_folder:
            self._plan.fill(outcome.node, wanted)
            outcome.node.revives = change.id if outcome.thing.is_folder else outcome.node.revives
        outcome.goes = False

    def _unedit(self, outcome: _Outcome, change: ThingChange) -> None:
        before, after, node = change.before, change.after, outcome.node
        if before is None or after is None or same(before, after):
            return
        if node and reverse_edit(self._plan, self._kept, node, before, after):
            return
        if change.implied:  # the header that a move gave a note must not keep the move from being taken back
            return
        if any(took_out(self._plan, self._kept, undo, change) for undo in outcome.thing.unexplained_undos):
            return
        if self._is_refused(outcome, outcome.thing.path):
            return
        if node and (node.kind == "directory") == outcome.thing.is_folder:
            self._plan.fill(node, before)
        else:
            outcome.node = _returning(outcome.thing, before)

    def _unmake(self, outcome: _Outcome, change: ThingChange) -> None:
        if outcome.node is None or change.after is None:
            return
        now = self._plan.state_of(outcome.node)
        is_as_made = (now.kind, now.digest) == (change.after.kind, change.after.digest)
        outcome.goes = is_as_made or not self._is_refused(outcome, outcome.thing.path)

    def _unmove(self, outcome: _Outcome, change: ThingChange, *, is_made: bool) -> None:
        """What `is_made` by the same changes is going to be removed, wherever it is by now."""
        assert change.source is not None
        assert change.place is not None
        node, thing = outcome.node, outcome.thing
        was_moved_on = outcome.place.path not in (change.place.path, change.source.path)
        if node is None or (node.kind == "directory") != thing.is_folder:
            if is_made or self._is_refused(outcome, thing.path) or not change.after:
                return
            if not thing.is_folder:
                outcome.node = _returning(thing, change.after)
            elif node:  # a file has the folder's name now, and stays
                return
        elif was_moved_on and (is_made or self._is_refused(outcome, thing.path)):
            return
        outcome.place = change.source

    def _rearrange(self, selection: Selection) -> None:
        destinations = self._destinations(selection)
        self._spare_folders_in_use(destinations)
        leaving = {
            outcome.node.origin
            for outcome in self._outcomes.values()
            if outcome.node and outcome.node.origin and (outcome.goes or outcome in destinations)
        }
        for path in sorted(leaving, reverse=True):  # what a folder holds leaves before it does
            self._plan.remove(path)
        arriving = [outcome for outcome in destinations if not outcome.goes]
        placed: set[Node] = set()
        for outcome in sorted(arriving, key=lambda each: (destinations[each].count("/"), -each.since)):
            if outcome.node and outcome.node not in placed:
                placed.add(outcome.node)
                self._arrive(outcome, outcome.node, destinations[outcome])

    def _destinations(self, selection: Selection) -> dict[_Outcome, str]:
        """For what returns, and what changes its place."""
        present = [outcome for outcome in self._outcomes.values() if outcome.node]
        # A folder that stays deleted has a place too, for what returns into it.
        moved_back = [each for each in self._outcomes.values() if each.place != each.thing.place.value]
        places = {outcome.thing: outcome.place for outcome in present + moved_back}
        carried_places = places_before(selection.folder_moves) | places
        destinations = {}
        for outcome in present:
            thing = outcome.thing
            uncarried = path_with(places, thing)
            path = path_with(carried_places, thing) if thing in selection.passengers else uncarried
            is_carried = path != uncarried and outcome.place.folder not in selection.passengers
            is_new = outcome.node is not None and outcome.node.origin is None
            if not (is_new or is_carried or outcome.place != thing.place.value):
                continue
            if path is None:  # not even `force` can put a folder into itself
                self.obstacles.append(Obstacle(thing, thing.path, outcome.since))
            else:
                destinations[outcome] = path
        return destinations

    def _spare_folders_in_use(self, destinations: dict[_Outcome, str]) -> None:
        """A folder goes only if all that it holds leaves, and nothing comes to it."""
        outcomes = self._outcomes.values()
        leaving = {each.node for each in outcomes if each.goes or each in destinations}
        needed = {each.place.folder for each in destinations if not each.goes}
        merged_into = {destinations[each] for each in destinations if each.thing.is_folder and not each.goes}
        going = [each for each in outcomes if each.goes and each.thing.is_folder]
        for outcome in sorted(going, key=lambda each: each.thing.path, reverse=True):
            node, thing = outcome.node, outcome.thing
            if node is None or node.kind != "directory":
                continue
            is_filled = not leaving.issuperset(self._plan.children(node).values())
            if is_filled or thing in needed or (thing.is_stand_in and thing.path in merged_into):
                outcome.goes = False
                needed.add(outcome.place.folder)
                if outcome not in destinations:
                    leaving.discard(node)
                if is_filled and not outcome.changes[-1].implied:
                    self._folders_in_use.append(outcome)

    def _arrive(self, outcome: _Outcome, node: Node, path: str) -> None:
        blocking = self._plan.blocking(path)
        there = self._plan.node(blocking or path)
        if there is None:
            self._plan.attach(path, node)
        elif not blocking and node.kind == there.kind == "directory" and self._may_merge(node, there):
            self._merge(outcome, node, path)
        elif not blocking and node.origin is None and same(node.wanted, self._plan.state_of(there)):
            return
        elif node.origin is None and node.content is None and not self._is_kept(node.wanted):
            self._plan.skipped[path] = NOT_KEPT  # nothing goes for what cannot come
        elif not self._is_refused(outcome, there.origin or blocking or path):
            self._plan.remove(blocking or path)
            self._plan.attach(path, node)

    def _may_merge(self, folder: Node, there: Node) -> bool:
        """A deleted folder's files return beside any new ones. A moved one's join those that went back before."""
        if folder.origin is None or there.origin is None:
            return True
        return self._timeline.find(there.origin, is_folder=True).is_stand_in

    def _merge(self, outcome: _Outcome, folder: Node, path: str) -> None:
        there = self._plan.node(path)
        assert there is not None
        if folder.origin is None and folder.wanted:
            self._plan.put(path, folder.wanted)
            there.revives = folder.revives
            there.reverses += folder.reverses
        for name, child in list(self._plan.children(folder).items()):
            self._arrive(outcome, child, joined(path, name))

    def _is_kept(self, state: State | None) -> bool:
        return state is None or state.digest is None or self._kept.has(state.digest)

    def _is_refused(self, outcome: _Outcome, path: str) -> bool:
        """Later work at this path is in the way. Unless it is to be replaced, that is noted."""
        if not self._force:
            self.obstacles.append(Obstacle(outcome.thing, path, outcome.since))
        return not self._force


def _would_come_and_go(thing: Thing, changes: list[ThingChange]) -> bool:
    """A file that these changes made, and that is deleted by now. A folder may have held others' files."""
    return bool(changes) and changes[0].verb == "made" and thing.is_deleted and not thing.is_folder


def _returning(thing: Thing, state: State) -> Node:
    return Node(state.kind, wanted=state, revives=thing.removal.change_id if thing.removal else None)


def with_edits_joined(changes: list[ThingChange]) -> list[ThingChange]:
    """Edits that follow straight on one another, or on the file's making, count as one change."""
    result: list[ThingChange] = []
    last_write: int | None = None
    for change in changes:
        earlier = None if last_write is None else result[last_write]
        if (
            change.verb == "edited"
            and last_write is not None
            and earlier
            and same(earlier.after, change.before)
        ):
            result[last_write] = replace(
                earlier, after=change.after, implied=earlier.implied and change.implied
            )
            continue
        if change.verb != "moved":
            last_write = None if change.verb == "removed" else len(result)
        result.append(change)
    return result
