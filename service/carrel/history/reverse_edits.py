"""Taking one edit out of a file while keeping the later ones."""

from carrel.files.changing.states import State, examine_at, same
from carrel.files.versions import digest_of
from carrel.history.plan import Node, Plan
from carrel.text.merging import merge
from carrel.workspaces.contents import Contents


def reverse_edit(plan: Plan, kept: Contents, node: Node, before: State, after: State) -> bool:
    """Plan that for the edit from `before` to `after`. Returns False if later edits are in the way."""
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
        plan.fill(node, now._replace(mode=mode), node.data)
        return True
    limit = plan.jail.settings.max_edit_bytes
    if any(state.kind != "file" or state.size > limit for state in (now, before, after)):
        return False
    base = _from_history(kept, after)
    ours = _planned_content(plan, kept, node)
    theirs = _from_history(kept, before)
    if base is None or ours is None or theirs is None:
        return False
    merged = merge(base, ours, theirs)
    if merged is None:
        return False
    plan.fill(node, State("file", digest_of([merged]), len(merged), mode), merged)
    return True


def _planned_content(plan: Plan, kept: Contents, node: Node) -> bytes | None:
    if node.data is not None:
        return node.data
    found = plan.found(node)
    if node.wanted and not (found and found.digest == node.wanted.digest):
        return _from_history(kept, node.wanted)
    with examine_at(plan.jail, node.origin or "") as file:
        return file.read() if file and file.file else None


def _from_history(kept: Contents, state: State) -> bytes | None:
    digest = state.digest or ""
    return b"".join(kept.read(digest)) if kept.has(digest) else None
