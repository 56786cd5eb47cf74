"""Labels that tell any two workspaces apart, for people to read.

A path is not enough: one path can be on two hosts, and one folder can have several workspaces. So a label can be
`/srv/app on alpha (SSH)`, or `/work/app (id e9ad3164, used 2026-10-01, the latest)`.
"""

from collections import defaultdict
from contextlib import suppress

from carrel.clock import rfc3339
from carrel.cursor.catalog import Catalog
from carrel.cursor.json_values import as_object, first_text, headline, parse_json
from carrel.cursor.storage.last_use import last_used_ns, latest_twin
from carrel.cursor.storage.store import CursorStore
from carrel.cursor.storage.workspaces import StoredWorkspace

_REMOTE_KINDS = {
    "ssh-remote": "SSH",
    "wsl": "WSL",
    "dev-container": "container",
    "attached-container": "container",
}
_SHORT_ID_CHARS = 8
_MOST_HOST_CHARS = 60


def workspace_labels(catalog: Catalog) -> dict[str, str]:
    """The label of each workspace, by its id."""
    by_description = defaultdict(list)
    for workspace in catalog.workspaces.values():
        by_description[_describe_location(workspace)].append(workspace)
    labels = {}
    for description, workspaces in by_description.items():
        if len(workspaces) == 1:
            labels[workspaces[0].id] = description
            continue
        for workspace_id, differences in _differences(catalog.store, workspaces).items():
            labels[workspace_id] = f"{description} ({differences})"
    return labels


def _differences(store: CursorStore, workspaces: list[StoredWorkspace]) -> dict[str, str]:
    """For workspaces with the same description, the facts that tell each from the others, by its id."""
    locations = {workspace.location for workspace in workspaces}
    are_twins = len(locations) == 1 and None not in locations
    latest = latest_twin(store, workspaces) if are_twins else None
    short_ids_differ = len({workspace.id[:_SHORT_ID_CHARS] for workspace in workspaces}) == len(workspaces)
    differences = {}
    for workspace in workspaces:
        facts = [f"id {workspace.id[:_SHORT_ID_CHARS] if short_ids_differ else workspace.id}"]
        if used_ns := last_used_ns(store, workspace):
            day, _, _ = rfc3339(used_ns // 1_000_000).partition("T")
            facts.append(f"used {day}")
        if workspace == latest:
            facts.append("the latest")
        differences[workspace.id] = ", ".join(facts)
    return differences


def _describe_location(workspace: StoredWorkspace) -> str:
    """The workspace's path and, if that is on another machine, the host."""
    if workspace.location is None or workspace.path is None:
        return "A window without a folder"
    if workspace.location.scheme == "file":
        return workspace.path
    kind, _, host = workspace.location.authority.partition("+")
    kind = _REMOTE_KINDS.get(kind) or kind or workspace.location.scheme
    if not host:
        return f"{workspace.path} on {kind}"
    return f"{workspace.path} on {headline(_host_name(host), _MOST_HOST_CHARS)} ({kind})"


def _host_name(host: str) -> str:
    """A host's readable name. Some hosts are given as JSON in hexadecimal."""
    encoded, _, _ = host.partition("@")
    with suppress(ValueError):
        description = as_object(parse_json(bytes.fromhex(encoded)))
        return first_text(description, "hostName", "hostPath", "containerName") or host
    return host
