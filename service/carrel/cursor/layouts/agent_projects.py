"""The layout of the agents sidebar, which exists beside layout D.

The global database has a list of projects, each of which names a workspace, and a map from each chat's id to its
project's.
"""

import posixpath
from collections.abc import Collection
from uuid import uuid4

from carrel.clock import now_ms
from carrel.cursor.json_values import Object, as_id, as_object, objects
from carrel.cursor.layouts.interface import ChatList, ChatTransfer, ListedChat, ListLayout, Standing
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.workspaces import StoredWorkspace, parse_identifier

_PROJECTS_KEY = "glass.localAgentProjects.v1"
_MEMBERSHIP_KEY = "glass.localAgentProjectMembership.v1"


def _read(database: StateDb) -> ChatList | None:
    projects = database.document(_PROJECTS_KEY)
    membership = database.document(_MEMBERSHIP_KEY)
    if projects is None or membership is None:
        return None
    if not isinstance(projects, list) or not isinstance(membership, dict):
        raise database.not_understood(f"The value of {_PROJECTS_KEY} or {_MEMBERSHIP_KEY}")
    workspace_of_project = {
        as_id(project.get("id")): parse_identifier(project.get("workspace")) for project in objects(projects)
    }
    entries = [
        ListedChat(chat_id, workspace_of_project.get(as_id(project_id)))
        for chat_id, project_id in membership.items()
        if as_id(chat_id)
    ]
    return ChatList("agent_projects", Standing.HINT, entries)


def _write(transfer: ChatTransfer) -> None:
    """Put the chats into the destination's project, which is made if there is none."""
    projects = transfer.global_edits.document(_PROJECTS_KEY)
    membership = transfer.global_edits.document(_MEMBERSHIP_KEY)
    if projects is None or membership is None:
        return
    own_project_ids = [
        project.get("id")
        for project in objects(projects)
        if as_object(project.get("workspace")).get("id") == transfer.destination.id
    ]
    joining_ids = [
        chat.new_id
        for chat in transfer.chats
        if (chat.id in membership or not chat.is_subagent)
        and not (chat.replaces_header and chat.id in membership and membership[chat.id] in own_project_ids)
    ]
    if not joining_ids:
        return
    project = _find_project(projects, transfer.destination)
    if project is None:
        project = _new_project(transfer.destination)
        projects.append(project)
    membership.update(dict.fromkeys(joining_ids, project["id"]))


def _find_project(projects: object, workspace: StoredWorkspace) -> Object | None:
    """The workspace's first project that is not archived."""
    for project in objects(projects):
        workspace_id = as_object(project.get("workspace")).get("id")
        if workspace_id == workspace.id and as_id(project.get("id")) and not project.get("isArchived"):
            return project
    return None


def _new_project(workspace: StoredWorkspace) -> Object:
    now = now_ms()
    return {
        "id": str(uuid4()),
        "name": posixpath.basename(workspace.location.path) if workspace.location else workspace.id,
        "workspace": workspace.identifier(),
        "createdAt": now,
        "lastUpdatedAt": now,
        "isArchived": False,
    }


def _projects_with_other_chats(database: StateDb, leaving_ids: Collection[str]) -> set[str]:
    membership = as_object(database.document(_MEMBERSHIP_KEY))
    return {as_id(project_id) for chat_id, project_id in membership.items() if chat_id not in leaving_ids}


LAYOUT = ListLayout(is_global=True, read=_read, write=_write, still_needed=_projects_with_other_chats)
