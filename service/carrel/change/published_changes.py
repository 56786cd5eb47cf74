"""Telling the recorder what a plan's steps did, once they have all been taken.

`publish.py` queues one method of `PublishedChanges` for each step that it adds. The rows cannot be made earlier:
another program may write to a file up to the instant of its step, and history must name what was really replaced.
"""

import os

from carrel.change.move_order import Move
from carrel.change.paths import renamed
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Addition, Node
from carrel.files import append_state
from carrel.files.states import FOLDER, Change, State, examine_at, file_state
from carrel.files.versions import HASHED_UP_TO, large_version
from carrel.jail import OpenFile

Displaced = dict[str, State]
"""What a step moved away from a path, by path. It is empty at first, and filled in when the step is taken."""


class PublishedChanges:
    """Records the changes of one published plan."""

    def __init__(
        self,
        plan: Plan,
        paths: dict[Node, str],
        replacements: dict[Node, Node],
        set_aside: dict[Node, Displaced],
    ) -> None:
        """The three mappings are the publication's own, and are described there."""
        self._plan = plan
        self._recorder = plan.recorder
        self._paths = paths
        self._replacements = replacements
        self._set_aside = set_aside

    def record_removal(self, top: str, origin: str, displaced: Displaced) -> None:
        """Record the deletion of `top` and all that it held. It was at `origin` when the call began."""
        for path, state in displaced.items():
            node = self._plan.node_on_disk(renamed(path, top, origin))
            reverses = node.reverses if node else []
            self._recorder.record(Change(path, state, None, implied=path != top, reverses=reverses))

    def record_move(self, move: Move, left: State, displaced: Displaced) -> None:
        """Record a move. `left` is the state in which it left its source."""
        node = move.node
        arrived = left
        if node in self._set_aside:  # only its new content arrives
            left = self._set_aside[node].get(node.origin or "", left)
            arrived = left if move.is_parking else self._update_version(node)
        elif not move.is_parking:
            arrived = self._with_version(move.path, left)
        reverses = [] if move.is_parking else node.reverses
        replaced = self._account_for_replaced(move.path, displaced)
        self._recorder.record(
            Change(move.path, replaced, arrived, source=move.source, left=left, reverses=reverses)
        )

    def record_put(self, top: Node, displaced: Displaced) -> None:
        """Record new content: a file, or a new folder with all that it holds."""
        replaced = self._replacements.get(top) if top.origin is None else None
        is_moved = top in self._set_aside
        before = self._account_for_replaced(self._paths[top], displaced)
        if is_moved:
            before = self._set_aside[top].get(top.origin or "")
        for path, node in self._plan.walk(top, self._paths[top]):
            change = Change(
                path,
                before if node is top else None,
                self._update_version(node),
                implied=node.is_implied,
                source=node.copied_from,
                revives=node.revives,
                reverses=node.reverses + (replaced.reverses if replaced else []),
                old_path=node.origin if is_moved else None,
            )
            self._recorder.record(change)

    def record_append(self, node: Node, addition: Addition, file: OpenFile) -> None:
        """Record an append. If another program has added to the file too, that will be a change of its own."""
        status = os.fstat(file.fd)
        after = self._plan.state_of(node)
        if status.st_size == after.size:
            after = file_state(status, after.digest or "")
            node.wanted = after
            append_state.remember(status, addition.ending)
        self._recorder.record(Change(self._paths[node], addition.before, after, node.is_implied))

    def _account_for_replaced(self, path: str, displaced: Displaced) -> State | None:
        """Return what a step replaced. If that was a folder with content, record it as deleted instead."""
        if len(displaced) > 1:
            self.record_removal(path, path, displaced)
            return None
        return displaced.get(path)

    def _update_version(self, node: Node) -> State:
        """Give a node the version that it has now that it is published, and return its state."""
        node.wanted = self._with_version(self._paths[node], node.wanted or FOLDER)
        return node.wanted

    def _with_version(self, path: str, state: State) -> State:
        """The state with its present version. A rename changes a file's ctime, and so a large one's version."""
        if state.size <= HASHED_UP_TO:
            return state
        with examine_at(self._plan.jail, path) as found:
            if found is None or found.size != state.size:
                return state
            return state._replace(version=large_version(found.status))
