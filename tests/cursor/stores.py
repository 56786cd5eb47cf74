"""Builds Cursor stores of every layout, and reads their raw rows. It uses nothing of Carrel's."""

import hashlib
import json
import sqlite3
import uuid
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from urllib.parse import quote, unquote

CANARY = "canary-sign-in-token-5f1c9e"
START = 1_760_000_000_000
HOUR = 3_600_000
WORKSPACE_LIST = "composer.composerData"
GLOBAL_LIST = "composer.composerHeaders"
GATE = "composer.composerHeaders.tableGateEnabled"
MIGRATED = "composer.composerHeaders.migratedToTable"
TOOL_ID = "r/t:call-5d1c-1\nfc_77aa_1"
PROJECTS = "glass.localAgentProjects.v1"
MEMBERSHIP = "glass.localAgentProjectMembership.v1"
CHAT_DATA = "workbench.panel.aichat.view.aichat.chatdata"
PANE = "workbench.panel.composerChatViewPane."
VIEW = "workbench.panel.aichat.view."
TYPED = {"modelInfo": {"modelName": "default"}, "agentMode": 1}  # as on a turn that was typed in Cursor 3.26
NOTIFICATION = (
    "<timestamp>Thursday, Oct 1, 2026, 6:00 AM (UTC-4)</timestamp>\n"
    "<system_notification>\nThe task zebra has finished.\n</system_notification>\n"
    "<user_query>Tell the user what came of it.</user_query>"
)

_TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);
"""
_HEADER_TABLE = """CREATE TABLE composerHeaders (composerId TEXT PRIMARY KEY, workspaceId TEXT, createdAt INTEGER,
lastUpdatedAt INTEGER, isArchived INTEGER, isSubagent INTEGER, recency INTEGER, checkpointAt INTEGER, value TEXT,
futureColumn TEXT DEFAULT 'unset')"""


def iso(ms):
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def id_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, name))


def uri_object(uri):
    scheme, _, rest = uri.partition("://")
    authority, slash, path = map(unquote, rest.partition("/"))
    found = {"$mid": 1, "fsPath": slash + path, "external": uri, "path": slash + path, "scheme": scheme}
    if path[1:2] == ":":
        found |= {"fsPath": path.replace("/", "\\"), "_sep": 1}
    return found | ({"authority": authority} if authority else {})


def _chunked(record, size=3):
    """Takes the order out of a record, as Cursor does from 3.26, and gives the rows that then hold it."""
    order = record["fullConversationHeadersOnly"]
    chunks = [order[start : start + size] for start in range(0, len(order), size)]
    log = {"chunkSize": size, "chunkCount": len(chunks), "count": len(order), "generation": 1}
    record.update(fullConversationHeadersOnly=[], headerLog=log)
    return {f"composerConvHeaders:{record['composerId']}:{n:06}": chunk for n, chunk in enumerate(chunks)}


class Db:
    """A `state.vscdb`. A new one holds a sign-in token, which must never leak."""

    def __init__(self, path):
        self.path = path
        self._held = None
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with self.open() as connection:
                connection.executescript(_TABLES)
                self.put("cursorAuth/accessToken", CANARY)

    @contextmanager
    def open(self):
        if self._held:
            yield self._held
            return
        with closing(sqlite3.connect(self.path)) as self._held:
            try:
                self._held.execute("PRAGMA synchronous = OFF")
                yield self._held
                self._held.commit()
            finally:
                self._held = None

    def sql(self, statement, *parameters):
        with self.open() as connection:
            return connection.execute(statement, parameters).fetchall()

    def put(self, key, value, table="ItemTable"):
        stored = json.dumps(value) if isinstance(value, dict | list) else value
        self.sql(f"INSERT INTO {table} VALUES (?, ?)", key, stored)

    def raw(self, key, table="ItemTable"):
        return next((value for (value,) in self.sql(f"SELECT value FROM {table} WHERE key = ?", key)), None)

    def get(self, key, table="ItemTable"):
        return json.loads(self.raw(key, table) or "null")

    @contextmanager
    def edit(self, key, table="ItemTable"):
        document = self.get(key, table)
        yield document
        self.put(key, document, table)

    def dump(self):
        """Every row, with the type of each value."""
        with self.open() as connection:
            connection.text_factory = lambda raw: ("text", raw)
            tables = [
                name[1].decode()
                for (name,) in self.sql("SELECT name FROM sqlite_master WHERE type = 'table'")
            ]
            return {
                table: {row[0]: row[1:] for row in self.sql(f"SELECT * FROM {table}")} for table in tables
            }


class Space:
    """A workspace. Its `layout` is A or B, or C, D or E once it has been converted to a global list."""

    def __init__(self, cursor, path, layout, uri=None, salt="", kind="folder"):
        self.cursor = cursor
        self.path = path
        self.layout = layout
        self.uri = uri or "file://" + quote(path)
        self.id = hashlib.md5((self.uri + salt).encode()).hexdigest()
        self.db = Db(cursor.root / "workspaceStorage" / self.id / "state.vscdb")
        (self.db.path.parent / "workspace.json").write_text(json.dumps({kind: self.uri}))
        self.identifier = {"id": self.id, "uri" if kind == "folder" else "configPath": uri_object(self.uri)}
        self.tool_id = TOOL_ID if layout == "E" else "t"
        converted = {"selectedComposerIds": [], "lastFocusedComposerIds": [], "hasMigratedComposerData": True}
        if layout:
            initial = {"A": [], "B": {"allComposers": [], "selectedComposerIds": [], "future": 1}}
            self.db.put(WORKSPACE_LIST, initial.get(layout, converted))

    def chat(self, name, *, listed=True, chat_id=None, parent=None, **fields):
        """A chat with a question, a thought, a tool call and a reply, and a row of each other kind."""
        chat_id = chat_id or id_of(name)
        at = self.cursor.tick()
        header = {
            "type": "head",
            "composerId": chat_id,
            "name": name,
            "createdAt": at,
            "lastUpdatedAt": at + 9000,
        }
        header |= {"unifiedMode": "agent", "futureField": [1]}
        header |= {"subagentInfo": {"parentComposerId": parent}} if parent else {}
        if self.layout == "E":
            location = {"type": "local", "status": "active", "environment": self.identifier}
            header |= {"agentLocation": location, "agentLocationHistory": [{"location": location}]}
        file = uri_object(f"{self.uri}/src/main.py")
        arguments = {
            "path": file["fsPath"],
            "targetDirectory": f"{self.path}2/lib",
            "command": f"{self.path}/run",
        }
        call = {"name": "read_file", "rawArgs": json.dumps(arguments), "status": "completed"}
        bubbles = {  # in the order of the conversation, which is not that of the keys
            "z": {
                "type": 1,
                "text": f"{self.path}/src/main.py fails in {name}",
                "context": {"files": [{"uri": file}]},
            },
            "m": {"type": 2, "text": "", "thinking": {"text": "Read it first."}},
            self.tool_id: {
                "type": 2,
                "text": "",
                "toolFormerData": call | {"result": json.dumps({"contents": "a = 1\nb = 2"})},
            },
            "a": {
                "type": 2,
                "text": f"Fixed {name}.",
                "codeBlocks": [{"content": "a = 2", "languageId": "python"}],
            },
        }
        order = [{"bubbleId": key, "type": bubble["type"]} for key, bubble in bubbles.items()]
        record = header | {"fullConversationHeadersOnly": order, "codeBlockData": {file["external"]: {}}}
        record |= {"conversationState": "~opaque"} | fields
        rows = {
            f"composerData:{chat_id}": record,
            f"bubbleId:{chat_id}:discarded": {
                "type": 2,
                "text": "A discarded branch.",
                "createdAt": iso(at - 1),
            },
            f"checkpointId:{chat_id}:c": json.dumps(
                {"files": [{"uri": file, "modified": [file["path"]]}]}
            ).encode(),
            f"messageRequestContext:{chat_id}:z": {"composerId": chat_id},
            f"codeBlockDiff:{chat_id}:d": None,
            f"ofsContent:{chat_id}:{file['external']}": json.dumps({"path": file["path"]}, indent=1),
            f"agentKv:checkpoint:{chat_id}": "0123abcd",
            f"inlineDiff:{chat_id}:x": b"\x00\xff",
        }
        if self.layout == "E":
            rows |= _chunked(record)
        for position, (key, bubble) in enumerate(bubbles.items()):
            rows[f"bubbleId:{chat_id}:{key}"] = bubble | {
                "bubbleId": key,
                "createdAt": iso(at + position * 1000),
            }
        with self.cursor.db.open():
            for key, value in rows.items():
                self.cursor.db.put(key, value, "cursorDiskKV")
            if listed:
                self.enter(header)
        return chat_id

    def enter(self, header):
        """Add a header to the list that Cursor reads for this workspace."""
        db = self.cursor.db
        placed = header | {"workspaceIdentifier": self.identifier}
        if self.layout in ("A", "B"):
            with self.db.edit(WORKSPACE_LIST) as listed:
                (listed if self.layout == "A" else listed["allComposers"]).append(header)
        elif self.layout == "C":
            with db.edit(GLOBAL_LIST) as listed:
                listed["allComposers"].append(placed)
        else:
            times = header["createdAt"], header["lastUpdatedAt"]
            row = (
                header["composerId"],
                self.id,
                *times,
                int("subagentInfo" in header),
                times[1],
                json.dumps(placed),
            )
            db.sql("INSERT INTO composerHeaders VALUES (?, ?, ?, ?, 0, ?, ?, NULL, ?, 'kept')", *row)

    def paste(self, chat_id, content, name="{}.png"):
        """An image in the chat's question. Returns its file."""
        image = id_of(f"image {chat_id} {content}")
        file = self.db.path.with_name("images") / name.format(image)
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content)
        with self.cursor.db.edit(f"bubbleId:{chat_id}:z", "cursorDiskKV") as question:
            question.setdefault("images", []).append({"uuid": image, "dimension": {"width": 1, "height": 1}})
            question["context"].setdefault("selectedImages", []).append({"uuid": image, "path": str(file)})
        return file

    def open_tab(self, chat_id):
        self.db.put(PANE + id_of(f"pane {chat_id}"), {VIEW + chat_id: {"collapsed": False}})
        if self.layout != "A":
            with self.db.edit(WORKSPACE_LIST) as state:
                state["selectedComposerIds"].append(chat_id)

    def sidebar(self):
        """The ids in the list that Cursor reads for this workspace."""
        listed = self.db.get(WORKSPACE_LIST)
        own = listed if isinstance(listed, list) else (listed or {}).get("allComposers")
        return self.listed_globally() if own is None else [header["composerId"] for header in own]

    def listed_globally(self):
        db = self.cursor.db
        if self.cursor.layout in "DE":
            return [
                key
                for (key,) in db.sql("SELECT composerId FROM composerHeaders WHERE workspaceId = ?", self.id)
            ]
        headers = (db.get(GLOBAL_LIST) or {}).get("allComposers", [])
        return [h["composerId"] for h in headers if h["workspaceIdentifier"]["id"] == self.id]

    def old_chat(self, tab_id, *said):
        """A tab of the older chat panel. The user and the model take turns, and None is a lost reply."""
        bubbles = [{"type": "ai" if n % 2 else "user", "text": text or ""} for n, text in enumerate(said)]
        data = self.db.get(CHAT_DATA) or {"tabs": []}
        data["tabs"].append({"tabId": tab_id, "chatTitle": tab_id.title(), "bubbles": bubbles})
        self.db.put(CHAT_DATA, data | {"selectedTabId": tab_id})
        return tab_id

    def log(self, question, reply=None, **fields):
        """Add an exchange to the prompt log of older builds."""
        generation = {"generationUUID": id_of(str(at := self.cursor.tick())), "type": "chat", "unixMs": at}
        generation |= {"textDescription": question} | ({"content": reply} if reply else {}) | fields
        for key, item in {"prompts": {"text": question, "commandType": 4}, "generations": generation}.items():
            self.db.put(f"aiService.{key}", [*(self.db.get(f"aiService.{key}") or []), item])

    def snapshot(self, relative, at, content):
        """Add a snapshot of a file to the local history. Returns that file's folder there."""
        folder = self.cursor.root / "History" / id_of(self.uri + relative)[:8]
        folder.mkdir(parents=True, exist_ok=True)
        index = folder / "entries.json"
        entries = json.loads(index.read_text())["entries"] if index.exists() else []
        entries.append({"id": f"s{len(entries)}.txt", "timestamp": at})
        index.write_text(json.dumps({"resource": f"{self.uri}/{quote(relative)}", "entries": entries}))
        (folder / entries[-1]["id"]).write_bytes(content)
        return folder

    def transcript(self, name, content):
        file = (
            self.cursor.home
            / "projects"
            / self.path.strip("/").replace("/", "-")
            / "agent-transcripts"
            / name
        )
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file


class Cursor:
    """A store whose newest layout is A, B, C, D or E.

    E is D as Cursor 3.26 writes it: no gate key, orders in rows of their own, and an `agentLocation`.
    """

    def __init__(self, folder, layout):
        self.root = folder / "Cursor" / "User"
        self.home = folder / ".cursor"
        self.layout = layout
        self.db = Db(self.root / "globalStorage" / "state.vscdb")
        self.now = START
        with self.db.open():
            self.db.put("agentKv:blob:0123abcd", b"\x01shared", "cursorDiskKV")
            self.db.put("composer.content.4567", '{"path": "/work/app/shared"}', "cursorDiskKV")
            if layout in "CDE":
                self.db.put(GLOBAL_LIST, {"allComposers": []})
            if layout in "DE":
                self.db.sql(_HEADER_TABLE)
                self.db.put(PROJECTS, [])
                self.db.put(MEMBERSHIP, {})
            if layout == "D":
                self.db.put(GATE, "true")
            if layout == "E":
                self.db.put(MIGRATED, "1", "cursorDiskKV")

    def tick(self):
        """Advance the store's clock by an hour, and return the time."""
        self.now += HOUR
        return self.now

    def space(self, path, layout="", **options):
        """With `layout` None, the workspace has never had a list."""
        return Space(self, path, self.layout if layout == "" else layout, **options)

    def add_message(self, chat_id, bubble_id, bubble):
        """At the end of the order, wherever the chat keeps it."""
        self.db.put(f"bubbleId:{chat_id}:{bubble_id}", bubble, "cursorDiskKV")
        entry = {"bubbleId": bubble_id, "type": bubble["type"]}
        with self.db.edit(f"composerData:{chat_id}", "cursorDiskKV") as record:
            if log := record.get("headerLog"):
                key = f"composerConvHeaders:{chat_id}:{log['count'] // log['chunkSize']:06}"
                self.db.put(key, [*(self.db.get(key, "cursorDiskKV") or []), entry], "cursorDiskKV")
                log.update(count=log["count"] + 1, chunkCount=log["count"] // log["chunkSize"] + 1)
            else:
                record["fullConversationHeadersOnly"].append(entry)

    def delete(self, chat_id):
        """As Cursor 3.26 does: the header stays, archived and without its name."""
        for kind in ("composerData", "bubbleId", "composerConvHeaders"):
            self.db.sql("DELETE FROM cursorDiskKV WHERE key GLOB ?", f"{kind}:{chat_id}*")
        nameless = "json_set(json_remove(value, '$.name'), '$.isArchived', json('true'))"
        self.db.sql(
            f"UPDATE composerHeaders SET isArchived = 1, value = {nameless} WHERE composerId = ?", chat_id
        )

    def rows_of(self, chat_id):
        """The chat's own rows, with `<id>` in place of its id in the keys."""
        rows = self.db.sql("SELECT key, value FROM cursorDiskKV WHERE instr(key, ?)", f":{chat_id}")
        return {key.replace(chat_id, "<id>"): value for key, value in rows}

    def dump(self):
        return {path.parent.name: Db(path).dump() for path in sorted(self.root.rglob("state.vscdb"))}

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


def said(role, text):
    """A line of a transcript."""
    return json.dumps({"role": role, "message": {"content": [{"type": "text", "text": text}]}}) + "\n"


def command(**fields):
    """The bubble of a terminal command. Cursor calls it `completed` even if it never ran."""
    call = {"name": "run_terminal_command_v2", "params": '{"command": "rm -r build"}', "status": "completed"}
    return {"type": 2, "text": "", "toolFormerData": call | fields}
