"""The agents sidebar, beside layout D: projects that each name a workspace, and each chat's project."""

from collections.abc import Collection
from uuid import uuid4

from carrel.clock import now_ms
from carrel.cursor.json_values import Object, as_id, as_object, objects
from carrel.cursor.layouts.interface import ChatList, Layout, ListedChat, Standing, Transfer
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.store import StoredWorkspace, identified

PROJECTS, MEMBERSHIP = "glass.localAgentProjects.v1", "glass.localAgentProjectMembership.v1"


def _read(database: StateDb) -> ChatList | None:
    projects, membership = database.document(PROJECTS), database.document(MEMBERSHIP)
    if projects is None or membership is None:
        return None
    if not isinstance(projects, list) or not isinstance(membership, dict):
        raise database.not_understood(f"The value of {PROJECTS} or {MEMBERSHIP}")
    homes = {as_id(project.get("id")): identified(project.get("workspace")) for project in objects(projects)}
    entries = [
        ListedChat(chat, homes.get(as_id(project))) for chat, project in membership.items() if as_id(chat)
    ]
    return ChatList("agent_projects", Standing.HINT, entries)


def _write(transfer: Transfer) -> None:
    projects, membership = transfer.shared.document(PROJECTS), transfer.shared.document(MEMBERSHIP)
    if projects is None or membership is None:
        return
    joining = [t.new_id for t in transfer.travellers if t.id in membership or not t.is_subagent]
    if not joining:
        return
    project = next((p for p in objects(projects) if _is_open_for(p, transfer.destination)), None)
    if project is None:
        project = _new_project(transfer.destination)
        projects.append(project)
    membership.update(dict.fromkeys(joining, project["id"]))


def _is_open_for(project: Object, workspace: StoredWorkspace) -> bool:
    named = as_object(project.get("workspace")).get("id")
    return named == workspace.id and bool(as_id(project.get("id"))) and not project.get("isArchived")


def _new_project(workspace: StoredWorkspace) -> Object:
    now = now_ms()
    return {
        "id": str(uuid4()),
        "name": workspace.place.path.rpartition("/")[2] if workspace.place else workspace.id,
        "workspace": workspace.identifier(),
        "createdAt": now,
        "lastUpdatedAt": now,
        "isArchived": False,
    }


def _needed(database: StateDb, going: Collection[str]) -> set[str]:
    membership = as_object(database.document(MEMBERSHIP))
    return {as_id(project) for chat_id, project in membership.items() if chat_id not in going}


LAYOUT = Layout(is_global=True, read=_read, write=_write, needed=_needed)
