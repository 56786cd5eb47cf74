"""Taking one edit out of a file while keeping the later ones.

Say a file went from A to B in the edit, and is C by now. The reverse is a three-way merge with B as the base: it
applies the difference from B to A to C. If that and the later edits touch the same lines, they are in the way.
"""

from carrel.change.content_reader import ContentReader
from carrel.change.plan import Plan
from carrel.change.plan_nodes import NewContent, Node
from carrel.files.states import State, examine_at, same
from carrel.files.versions import content_digest
from carrel.history.file_identity import FileChange
from carrel.text.three_way_merge import merge


def reverse_edit(plan: Plan, reader: ContentReader, node: Node, before: State, after: State) -> bool:
    """Plan to take out the edit from `before` to `after`. Returns False if later edits are in the way."""
    now = plan.state_of(node)
    if same(now, before):
        return True
    if now.kind != after.kind:
        return False
    mode = before.mode if now.mode == after.mode else now.mode
    if now.digest == after.digest:
        plan.fill(node, before._replace(mode=mode))
        return True
    if before.digest in (after.digest, now.digest):  # only the mode is left to take back
        plan.fill(node, now._replace(mode=mode), node.content)
        return True
    if not _can_be_merged(plan, now, before, after):
        return False
    base = _from_history(reader, after)
    ours = _planned_content(plan, reader, node)
    theirs = _from_history(reader, before)
    if base is None or ours is None or theirs is None:
        return False
    merged = merge(base, ours, theirs)
    if merged is None:
        return False
    plan.fill(node, State("file", content_digest([merged]), len(merged), mode), NewContent.of(merged))
    return True


def was_reversed_by(plan: Plan, reader: ContentReader, edit: FileChange, undo: FileChange) -> bool:
    """Whether an undo that names no changes gave just what reversing this edit would have."""
    states = [state for state in (edit.after, undo.before, edit.before) if state]
    if undo.id < edit.id or not undo.stands or not undo.after or not _can_be_merged(plan, *states):
        return False
    base, ours, theirs = (_from_history(reader, state) for state in states)
    if base is None or ours is None or theirs is None:
        return False
    merged = merge(base, ours, theirs)
    return merged is not None and content_digest([merged]) == undo.after.digest


def _can_be_merged(plan: Plan, *states: State) -> bool:
    limit = plan.jail.settings.max_edit_bytes
    return all(state.kind == "file" and state.size <= limit for state in states)


def _planned_content(plan: Plan, reader: ContentReader, node: Node) -> bytes | None:
    """The bytes that the plan has for a file so far, or None if they are not kept."""
    if node.content:
        return b"".join(node.content.pieces())
    found = plan.found(node)
    if node.wanted and not (found and found.digest == node.wanted.digest):
        return _from_history(reader, node.wanted)
    with examine_at(plan.jail, node.origin or "") as file:
        return file.read() if file and file.file else None


def _from_history(reader: ContentReader, state: State) -> bytes | None:
    digest = state.digest or ""
    return b"".join(reader.read(digest)) if reader.has(digest) else None
