"""Names for workspaces that tell any two apart: one path can be on two hosts, and one folder can have twins."""

from collections import defaultdict
from contextlib import suppress

from carrel.clock import rfc3339
from carrel.cursor.catalog import Catalog
from carrel.cursor.json_values import as_object, first_text, headline, parse
from carrel.cursor.storage.last_use import last_used, latest
from carrel.cursor.storage.store import StoredWorkspace

_REMOTES = {
    "ssh-remote": "SSH",
    "wsl": "WSL",
    "dev-container": "container",
    "attached-container": "container",
}


def labels(catalog: Catalog) -> dict[str, str]:
    """By the workspace's id."""
    alike = defaultdict(list)
    for workspace in catalog.workspaces.values():
        alike[_place(workspace)].append(workspace)
    found = {}
    for place, workspaces in alike.items():
        if len(workspaces) == 1:
            found[workspaces[0].id] = place
            continue
        one_folder = {w.place for w in workspaces} == {workspaces[0].place} != {None}
        opened = latest(catalog.store, workspaces) if one_folder else None
        short = len({twin.id[:8] for twin in workspaces}) == len(workspaces)
        for twin in workspaces:
            facts = [f"id {twin.id[:8] if short else twin.id}"]
            if used := last_used(catalog.store, twin):
                facts.append(f"used {rfc3339(used // 1_000_000)[:10]}")
            if twin == opened:
                facts.append("the latest")
            found[twin.id] = f"{place} ({', '.join(facts)})"
    return found


def _place(workspace: StoredWorkspace) -> str:
    if workspace.place is None or workspace.path is None:
        return "A window without a folder"
    if workspace.place.scheme == "file":
        return workspace.path
    kind, _, host = workspace.place.authority.partition("+")
    with suppress(ValueError):  # some hosts are JSON in hexadecimal
        described = as_object(parse(bytes.fromhex(host.partition("@")[0])))
        host = first_text(described, "hostName", "hostPath", "containerName") or host
    kind = _REMOTES.get(kind) or kind or workspace.place.scheme
    return f"{workspace.path} on {headline(host, 60)} ({kind})" if host else f"{workspace.path} on {kind}"
