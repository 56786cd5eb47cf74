"""A chat's JSON with its new workspace, paths and ids. What people and models wrote is left alone."""

import re
from collections.abc import Mapping
from typing import Any

from carrel.cursor.json_values import Object, as_object, dump, parse
from carrel.cursor.storage import images
from carrel.cursor.storage.project_locations import ProjectPlace, from_stored, is_uri, place
from carrel.cursor.storage.store import StoredWorkspace

# A string is taken for a path only under a name that says so, and only if all of it is one.
_PATH_FIELD = re.compile(
    r"(paths?|uris?|urls?|files?|filename|folders?|dirs?|director(y|ies)|cwd|root|resource|external|formatted)$",
    re.IGNORECASE,
)
_PROSE_FIELDS = frozenset(
    (
        *("text", "rawText", "richText", "initText", "thinking", "allThinkingBlocks", "modified"),
        *("name", "title", "chatTitle", "subtitle", "content", "contents", "command", "bubbleId"),
    )
)
_JSON_FIELDS = frozenset(("rawArgs", "params", "result", "additionalData", "bubbleDataMap"))
_PLACE_FIELDS = ("uri", "configPath")


class Rewriter:
    def __init__(
        self, source: StoredWorkspace | None, destination: StoredWorkspace, new_ids: Mapping[str, str]
    ) -> None:
        self._destination = destination
        self._source_id = source.id if source else None
        self._new_ids = {old: new for old, new in new_ids.items() if old != new}
        # A multi-root workspace is a file. It says nothing of where its projects went.
        self._old = source.place if source and not source.multi_root else None
        self._new = None if destination.multi_root else destination.place
        self.images: set[str] = set()  # the pasted images that were met

    def __call__(self, document: Any) -> Any:
        """A changed copy."""
        return self._value(document, "")

    def stored(self, value: Any) -> Any:
        """A row's value. If nothing in it changes, or it is not JSON, these are the very same bytes."""
        document = parse(value)
        if not isinstance(document, dict | list):
            return value
        rewritten = self(document)
        return value if rewritten == document else dump(rewritten, like=value)

    def stamped(self, value: Any) -> Any:
        """A record that names its workspace, as Cursor 3 writes it. Other readers go by that."""
        record = parse(value)
        if not isinstance(record, dict) or record.get("workspaceIdentifier"):
            return value
        return dump(record | {"workspaceIdentifier": self._destination.identifier()}, like=value)

    def key_tail(self, tail: str) -> str:
        """What follows the chat's id in a key, which can be a file's URI."""
        return tail and ":" + self._ids(self._path(tail[1:]))

    def _value(self, value: Any, field: str) -> Any:
        if isinstance(value, str):
            return self._string(value, field)
        if not value or field in _PROSE_FIELDS:
            return value
        if isinstance(value, list):
            if field in ("images", "selectedImages"):
                self.images.update(images.references(value))
            return [self._value(item, field) for item in value]
        return self._object(value, field) if isinstance(value, dict) else value

    def _object(self, value: Object, field: str) -> Object:
        if field == "workspaceIdentifier" or self._is_source(value, field):
            return self._identifier(value)
        if field == "agentLocation" and (environment := _local_environment(value)):
            return self._object(value, "") | {"environment": self._identifier(environment)}
        if "scheme" in value and "path" in value:
            if images.IN_PATH.search(str(value["path"])):
                return {k: self._image(v) if isinstance(v, str) else v for k, v in value.items()}
            moved = self._destination.place if field == "workspaceUri" else self._moved(from_stored(value))
            return _uri_object(value, moved) if moved else value
        renamed: Object = {}
        for name, inner in value.items():
            new_name = self._ids(self._path(name))
            renamed[name if new_name in value else new_name] = self._value(inner, name)
        return renamed

    def _is_source(self, value: Object, field: str) -> bool:
        """Cursor names a workspace in the same way under other fields."""
        if self._source_id is None or value.get("id") != self._source_id:
            return False
        return field == "environment" or any(name in value for name in _PLACE_FIELDS)

    def _identifier(self, old: Object) -> Object:
        unknown = {name: inner for name, inner in old.items() if name not in _PLACE_FIELDS}
        identifier = self._destination.identifier()
        for name in _PLACE_FIELDS:
            if name in identifier and isinstance(old.get(name), dict) and self._destination.place:
                identifier[name] |= _uri_object(old[name], self._destination.place)
        return unknown | identifier

    def _image(self, path: str) -> str:
        if (found := images.IN_PATH.search(path)) is None:
            return path
        self.images.add(found[1])
        return path[: found.start()] + self._destination.id + path[found.end() :]

    def _string(self, text: str, field: str) -> str:
        if field in _PROSE_FIELDS:
            return text
        if field in _JSON_FIELDS:
            return str(self.stored(text))
        if field == "workspaceUri" and self._destination.place:
            return self._destination.place.uri
        if field == "workspaceId" and text == self._source_id:
            return self._destination.id
        if _PATH_FIELD.search(field):
            return self._path(text)
        if field.endswith("Key") and (found := re.match(r"(\w+:[^:]+)(:.+)", text)):  # names one of its rows
            return self._ids(found[1]) + self.key_tail(found[2])
        return self._ids(text)

    def _ids(self, text: str) -> str:
        if not self._new_ids or len(text) > 4096:
            return text
        return self._new_ids.get(text) or ":".join(self._new_ids.get(part, part) for part in text.split(":"))

    def _path(self, text: str) -> str:
        if "workspaceStorage" in text and images.IN_PATH.search(text):
            return self._image(text)
        if self._old is None or not ("/" in text or "\\" in text) or "\n" in text:
            return text
        found = from_stored(text)
        if found and not is_uri(text) and self._old.scheme != "file":
            # A bare path in a remote chat is on that host.
            found = place(self._old.scheme, self._old.authority, found.path)
        moved = self._moved(found)
        if moved is None:
            return text
        if is_uri(text):
            spelled = moved.uri
        elif moved.on_windows and not moved.authority and found and found.on_windows and "\\" not in text:
            spelled = moved.path if text.startswith("/") else moved.path[1:]
        else:
            spelled = moved.native
        return spelled + (("\\" if "\\" in spelled else "/") if text.endswith(("/", "\\")) else "")

    def _moved(self, found: ProjectPlace | None) -> ProjectPlace | None:
        if found is None or self._old is None or self._new is None or self._old == self._new:
            return None
        relative = found.below(self._old)
        return None if relative is None else self._new.join(relative)


def align(header: Object) -> None:
    """The Agents window groups by `agentLocation`, which must name the workspace that the header does."""
    location, home = as_object(header.get("agentLocation")), as_object(header.get("workspaceIdentifier"))
    if home and (environment := _local_environment(location)) and environment.get("id") != home.get("id"):
        location["environment"] = home


def _local_environment(location: Object) -> Object:
    """That of an agent in the cloud or in a worktree is not its workspace."""
    return as_object(location.get("environment")) if location.get("type", "local") == "local" else {}


def _uri_object(old: Object, moved: ProjectPlace) -> Object:
    """The fields that the old object had, for the new place. Cursor caches spellings in several."""
    spellings = moved.uri_object() | {"_formatted": moved.uri, "_fsPath": moved.native}
    new = {name: spellings.get(name, value) if value else value for name, value in old.items()}
    if moved.authority:
        new["authority"] = moved.authority
    elif old.get("authority"):
        del new["authority"]
    # `_sep` marks an `fsPath` with backslashes. Without it Cursor works the path out again.
    new.pop("_sep", None)
    return new | ({"_sep": 1} if moved.on_windows and "fsPath" in old else {})
