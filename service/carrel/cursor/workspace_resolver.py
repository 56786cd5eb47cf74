"""Finding the workspace that a chat belongs to, from whatever its source says about that.

A header gives an id or a URI, a transcript only a mangled path, and a command-line chat sometimes only a hash of
its path. `catalog_builder.py` uses this while it builds the catalogue.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

from carrel.cursor.json_values import Object, as_text
from carrel.cursor.storage.agent_chats import AgentChat
from carrel.cursor.storage.project_locations import ProjectLocation, parse_location
from carrel.cursor.storage.transcripts import TranscriptFile, slug
from carrel.cursor.storage.workspaces import StoredWorkspace, parse_identifier


class WorkspaceResolver:
    """Looks workspaces up in the catalogue's dict of them, and adds to it those that only a chat names."""

    def __init__(self, workspaces: dict[str, StoredWorkspace], agent_chats: Collection[AgentChat]) -> None:
        self._workspaces = workspaces
        self._agent_chats = agent_chats

    def resolve(self, named: StoredWorkspace | None) -> StoredWorkspace | None:
        """The store's own description of a workspace that a chat names, by its id or else by its location."""
        if named is None:
            return None
        if not named.id:
            return self._at_location(named.location)
        known = self._workspaces.get(named.id)
        if known is None or (known.location is None and named.location):
            known = named._replace(on_disk=known is not None and known.on_disk)
            self._workspaces[named.id] = known
        return known

    def _at_location(self, location: ProjectLocation | None) -> StoredWorkspace | None:
        """The first workspace of a folder. If Cursor has none, one is made up, with the URI as its id."""
        if location is None:
            return None
        for workspace in self._workspaces.values():
            if workspace.location == location:
                return workspace
        return self.resolve(StoredWorkspace(location.uri, location, on_disk=False))

    def of_record(self, record: Object) -> StoredWorkspace | None:
        if named := parse_identifier(record.get("workspaceIdentifier")):
            return self.resolve(named)
        return self._at_location(parse_location(record.get("workspaceUri")))

    def of_agent_chat(self, chat: AgentChat) -> StoredWorkspace | None:
        """The workspace in which the agent ran. Without a `meta.json`, only the MD5 of its path tells."""
        location = parse_location(chat.description.get("cwd"))
        return self._at_location(location or self._locations_by_md5.get(chat.folder.parent.name))

    def of_transcript(self, transcript: TranscriptFile) -> StoredWorkspace | None:
        """The workspace whose path gives the name of the transcript's project folder.

        `/a/my-app` and `/a/my/app` give the same name. If both are workspaces, the answer is None.
        """
        candidates = self._workspaces_by_slug.get(slug(transcript.project.name), [])
        locations = {workspace.location for workspace in candidates}
        return candidates[0] if len(locations) == 1 else None

    @cached_property
    def _locations_by_md5(self) -> dict[str, ProjectLocation]:
        locations = [workspace.location for workspace in self._workspaces.values()]
        locations += [parse_location(chat.description.get("cwd")) for chat in self._agent_chats]
        return {_md5(location.native): location for location in locations if location}

    @cached_property
    def _workspaces_by_slug(self) -> dict[str, list[StoredWorkspace]]:
        by_slug = defaultdict(list)
        for workspace in self._workspaces.values():
            if workspace.location:
                by_slug[slug(workspace.location.path)].append(workspace)
        return by_slug


def _md5(path: str) -> str:
    return hashlib.md5(as_text(path).encode(), usedforsecurity=False).hexdigest()
