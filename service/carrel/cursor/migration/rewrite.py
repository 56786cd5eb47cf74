"""Rewriting a chat's JSON for its destination: the new workspace, the new paths and, in a copy, the new ids.

Cursor's schema is not known, so `ChatRewriter` walks every value and judges it by the name of its field. What people
and models wrote is left alone.
"""

import re
from collections.abc import Mapping
from typing import Any

from carrel.cursor.json_values import Object, as_object, dump_json, parse_json
from carrel.cursor.storage import images
from carrel.cursor.storage.images import WORKSPACE_IN_IMAGE_PATH
from carrel.cursor.storage.project_locations import ProjectLocation, is_uri, make_location, parse_location
from carrel.cursor.storage.workspaces import StoredWorkspace

# A string is taken for a path only under a name that says so, and only if all of it is one.
_PATH_FIELD = re.compile(
    r"(paths?|uris?|urls?|files?|filename|folders?|dirs?|director(y|ies)|cwd|root|resource|external|formatted)$",
    re.IGNORECASE,
)
_UNTOUCHED_FIELDS = frozenset(
    (
        "allThinkingBlocks",
        "bubbleId",
        "chatTitle",
        "command",
        "content",
        "contents",
        "initText",
        "modified",
        "name",
        "rawText",
        "richText",
        "subtitle",
        "text",
        "thinking",
        "title",
    )
)
_EMBEDDED_JSON_FIELDS = frozenset(("rawArgs", "params", "result", "additionalData", "bubbleDataMap"))
_LOCATION_FIELDS = ("uri", "configPath")  # of a workspace's identifier
_ROW_KEY = re.compile(r"(?P<kind_and_id>\w+:[^:]+)(?P<tail>:.+)")
_RELATIVE_ON_WINDOWS = re.compile(r'[^\\/:*?"<>|\n]+(\\[^\\/:*?"<>|\n]+)+\\?')
_LONGEST_TEXT_WITH_IDS = 4096


class ChatRewriter:
    """Rewrites the JSON of one chat and its subagents. `new_ids` maps each of their ids to the one it will have."""

    def __init__(
        self,
        source: StoredWorkspace | None,
        destination: StoredWorkspace,
        new_ids: Mapping[str, str],
        image_folder: ProjectLocation | None = None,
    ) -> None:
        self._image_folder = image_folder  # the destination's, if the chat comes from another machine
        self._destination = destination
        self._source_id = source.id if source else None
        self._new_ids = {old: new for old, new in new_ids.items() if old != new}
        # A multi-root workspace is a file. It says nothing of where its projects went.
        self._old_root = source.location if source and not source.multi_root else None
        self._new_root = None if destination.multi_root else destination.location
        self._leaves_windows = _is_on_windows(source) and not _is_on_windows(destination)
        self.image_references: set[str] = set()  # the pasted images that were met so far

    def rewrite(self, document: Any) -> Any:
        """A rewritten copy of a parsed document."""
        return self._rewrite_value(document, "")

    def rewrite_stored(self, value: Any) -> Any:
        """Rewrite JSON in a string or in bytes. If nothing changes, or it is not JSON, the result is `value`."""
        document = parse_json(value)
        if not isinstance(document, dict | list):
            return value
        rewritten = self.rewrite(document)
        return value if rewritten == document else dump_json(rewritten, like=value)

    def with_workspace_identifier(self, stored_record: Any) -> Any:
        """Make a record name its workspace, as those of Cursor 3 do. Other programs go by that."""
        record = parse_json(stored_record)
        if not isinstance(record, dict) or record.get("workspaceIdentifier"):
            return stored_record
        return dump_json(record | {"workspaceIdentifier": self._destination.identifier()}, like=stored_record)

    def rewrite_key_tail(self, tail: str) -> str:
        """Rewrite what follows the chat's id in a row's key, which can be a file's URI."""
        if not tail:
            return ""
        return ":" + self._rewrite_ids(self._rewrite_path(tail.removeprefix(":")))

    def _rewrite_value(self, value: Any, field: str) -> Any:
        if field in _UNTOUCHED_FIELDS:
            return value
        if isinstance(value, str):
            return self._rewrite_string(value, field)
        if not value:
            return value
        if isinstance(value, list):
            if field in ("images", "selectedImages"):
                self.image_references.update(images.references_in(value))
            return [self._rewrite_value(item, field) for item in value]
        if isinstance(value, dict):
            return self._rewrite_object(value, field)
        return value

    def _rewrite_object(self, value: Object, field: str) -> Object:
        if field == "workspaceIdentifier" or self._identifies_source(value, field):
            return self._destination_identifier(value)
        if field == "agentLocation" and (environment := _local_environment(value)):
            return self._rewrite_object(value, "") | {
                "environment": self._destination_identifier(environment)
            }
        if "scheme" in value and "path" in value:
            return self._rewrite_uri_object(value, field)
        rewritten: Object = {}
        for name, inner in value.items():
            new_name = self._rewrite_ids(self._rewrite_path(name))  # some maps have paths or ids as keys
            if new_name in value:
                new_name = name
            rewritten[new_name] = self._rewrite_value(inner, name)
        return rewritten

    def _rewrite_uri_object(self, uri: Object, field: str) -> Object:
        if image := WORKSPACE_IN_IMAGE_PATH.search(str(uri["path"])):
            if self._image_folder:
                return _point_uri_object_at(uri, self._image_folder.join(image["file_name"]))
            return {
                name: self._rewrite_image_path(inner) if isinstance(inner, str) else inner
                for name, inner in uri.items()
            }
        names_workspace = field == "workspaceUri"
        new_location = self._destination.location if names_workspace else self._relocate(parse_location(uri))
        return _point_uri_object_at(uri, new_location) if new_location else uri

    def _identifies_source(self, value: Object, field: str) -> bool:
        """Whether this is the source's identifier, which Cursor also stores under other fields."""
        if self._source_id is None or value.get("id") != self._source_id:
            return False
        return field == "environment" or any(name in value for name in _LOCATION_FIELDS)

    def _destination_identifier(self, old: Object) -> Object:
        """The destination's identifier, with any fields of the old one that Carrel does not know."""
        other_fields = {name: inner for name, inner in old.items() if name not in _LOCATION_FIELDS}
        identifier = self._destination.identifier()
        for name in _LOCATION_FIELDS:
            if name in identifier and isinstance(old.get(name), dict) and self._destination.location:
                identifier[name] |= _point_uri_object_at(old[name], self._destination.location)
        return other_fields | identifier

    def _rewrite_string(self, text: str, field: str) -> str:
        if field in _EMBEDDED_JSON_FIELDS:
            return str(self.rewrite_stored(text))
        if field == "workspaceUri" and self._destination.location:
            return self._destination.location.uri
        if field == "workspaceId" and text == self._source_id:
            return self._destination.id
        if _PATH_FIELD.search(field):
            if self._leaves_windows and _RELATIVE_ON_WINDOWS.fullmatch(text):
                return text.replace("\\", "/")
            return self._rewrite_path(text)
        if field.endswith("Key") and (key := _ROW_KEY.match(text)):  # it names one of the chat's rows
            return self._rewrite_ids(key["kind_and_id"]) + self.rewrite_key_tail(key["tail"])
        return self._rewrite_ids(text)

    def _rewrite_ids(self, text: str) -> str:
        """Replace an id that is the whole text, or a whole part of it between colons."""
        if not self._new_ids or len(text) > _LONGEST_TEXT_WITH_IDS:
            return text
        if text in self._new_ids:
            return self._new_ids[text]
        return ":".join(self._new_ids.get(part, part) for part in text.split(":"))

    def _rewrite_image_path(self, path: str) -> str:
        """Point a pasted image's path at the destination's folder, and note that the image must be copied."""
        match = WORKSPACE_IN_IMAGE_PATH.search(path)
        if match is None:
            return path
        self.image_references.add(match["file_name"])
        if self._image_folder and (old := parse_location(path)):
            return _spell_like(path, old, self._image_folder.join(match["file_name"]))
        return path[: match.start()] + self._destination.id + path[match.end() :]

    def _rewrite_path(self, text: str) -> str:
        """If the text is a path or URI in the source's folder, the same in the destination's. Else the text."""
        if "workspaceStorage" in text and WORKSPACE_IN_IMAGE_PATH.search(text):
            return self._rewrite_image_path(text)
        has_separator = "/" in text or "\\" in text
        if self._old_root is None or not has_separator or "\n" in text:
            return text
        old = parse_location(text)
        if old is None:
            return text
        if not is_uri(text) and self._old_root.scheme != "file":
            # A bare path in a remote chat is on that host.
            old = make_location(self._old_root.scheme, self._old_root.authority, old.path)
        new = self._relocate(old)
        return _spell_like(text, old, new) if new else text

    def _relocate(self, location: ProjectLocation | None) -> ProjectLocation | None:
        """Where something in the source's folder is in the destination's. None if it stays where it is."""
        if location is None or self._old_root is None or self._new_root is None:
            return None
        if self._old_root == self._new_root:
            return None
        relative = location.relative_to(self._old_root)
        return None if relative is None else self._new_root.join(relative)


def _is_on_windows(workspace: StoredWorkspace | None) -> bool:
    return workspace is not None and workspace.location is not None and workspace.location.on_windows


def _spell_like(old_text: str, old: ProjectLocation, new: ProjectLocation) -> str:
    """The new location in the style of the old one's text: as a URI or a path, and with the same slashes."""
    was_windows_with_forward_slashes = old.on_windows and "\\" not in old_text
    if is_uri(old_text):
        text = new.uri
    elif was_windows_with_forward_slashes and new.on_windows and not new.authority:
        text = new.path if old_text.startswith("/") else new.path.removeprefix("/")
    else:
        text = new.native
    if old_text.endswith(("/", "\\")):
        text += "\\" if "\\" in text else "/"
    return text


def _point_uri_object_at(old: Object, location: ProjectLocation) -> Object:
    """A URI object for a new location, with the fields that the old one had. Cursor caches spellings in several."""
    spellings = location.uri_object() | {"_formatted": location.uri, "_fsPath": location.native}
    new = {name: spellings.get(name, value) if value else value for name, value in old.items()}
    if location.authority:
        new["authority"] = location.authority
    elif old.get("authority"):
        del new["authority"]
    # `_sep` marks an `fsPath` with backslashes. Without it Cursor works the path out again.
    new.pop("_sep", None)
    if location.on_windows and "fsPath" in old:
        new["_sep"] = 1
    return new


def align_agent_location(header: Object) -> None:
    """Make a header's `agentLocation`, by which the Agents window groups, name the header's own workspace."""
    agent_location = as_object(header.get("agentLocation"))
    identifier = as_object(header.get("workspaceIdentifier"))
    environment = _local_environment(agent_location)
    if identifier and environment and environment.get("id") != identifier.get("id"):
        agent_location["environment"] = identifier


def _local_environment(agent_location: Object) -> Object:
    """The workspace in which an agent runs. It is empty for an agent in the cloud or in a worktree."""
    is_local = agent_location.get("type", "local") == "local"
    return as_object(agent_location.get("environment")) if is_local else {}
