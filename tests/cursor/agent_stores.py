"""Builds the chats of Cursor's command-line agent. It uses nothing of Carrel's."""

import hashlib
import json
import sqlite3
from contextlib import closing

from tests.cursor.stores import START, id_of

PREAMBLE = [
    {"role": "system", "content": "You are a coding agent."},
    {"role": "user", "content": "<user_info>\nOS Version: darwin\n</user_info>"},
]


def asked(text, at="Thursday, Oct 1, 2026, 6:00 AM (UTC-4)"):
    wrapped = f"<timestamp>{at}</timestamp>\n<user_query>\n{text}\n</user_query>"
    return {"role": "user", "content": [{"type": "text", "text": wrapped}]}


def answered(text):
    return {"role": "assistant", "content": [{"type": "text", "text": text}]}


def field(number, value):
    """A field of a protobuf, of fewer than 128 bytes."""
    return bytes([number << 3 | 2, len(value)]) + value


class AgentChat:
    def __init__(self, home, cwd, name, *, parent=None, described=True):
        self.id, self.name = id_of(name), name
        self.folder = home / (parent or f"chats/{hashlib.md5(cwd.encode()).hexdigest()}") / self.id
        self.folder.mkdir(parents=True)
        self.sql("PRAGMA journal_mode = WAL")
        self.sql("CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB)")
        self.sql("CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT)")
        if described:
            times = {"createdAtMs": START, "updatedAtMs": START + 5000}
            meta = {"schemaVersion": 1, "cwd": cwd, "title": name, "hasConversation": True} | times
            (self.folder / "meta.json").write_text(json.dumps(meta))

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.folder / "store.db", isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute(statement, parameters)

    def blob(self, data):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.sql("INSERT OR IGNORE INTO blobs VALUES (?, ?)", hashlib.sha256(data).hexdigest(), data)
        return hashlib.sha256(data).digest()

    def listing(self, messages, number=1):
        return b"".join(field(number, self.blob(message)) for message in messages)

    def set_root(self, root):
        meta = {"agentId": self.id, "latestRootBlobId": self.blob(root).hex(), "name": self.name}
        meta |= {"createdAt": START, "blobEncryptionKey": "5ec2e7" * 8}
        self.sql("INSERT OR REPLACE INTO meta VALUES ('0', ?)", json.dumps(meta).encode().hex())
        return self

    def holding(self, *messages):
        others = field(8, self.blob(b"\x0a\x02hi")) + field(9, b"file:///work/app") + b"\x50\x81\x01"
        return self.set_root(self.listing([*PREAMBLE, *messages]) + others)
