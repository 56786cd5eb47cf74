"""A user's way to exports and imports, and a way to make the altered exports that must be refused."""

import io
import json
import tarfile

from sqlalchemy import func, select

from carrel.container import Kind, Member, container_bytes
from carrel.db.schema import metadata
from tests.support.api import Agent, snapshot

_KINDS = {tarfile.REGTYPE: "file", tarfile.DIRTYPE: "directory", tarfile.SYMTYPE: "symlink"}


def export(agent):
    response = agent.api.request("GET", f"{agent.workspace}/export")
    assert response.status_code == 200, response.text
    return response.content


def try_import(api, data):
    return api.request("POST", "/v1/imports", content=data)


def imported(api, data):
    response = try_import(api, data)
    assert response.status_code == 201, response.text
    return response.json()


def counterpart(api, answer, old_id):
    """The session that an import has made of the one with this id."""
    return Agent(api, api.ok("GET", f"/v1/sessions/{answer['session_ids'][old_id]}"))


def history_of(agent):
    return agent.api.ok("GET", f"{agent.workspace}/history?page_size=1000")["items"]


def all_that_is_stored(store):
    """Each table's number of rows, the workspaces' files and the packs."""
    with store.db.read() as connection:
        rows = {
            name: connection.scalar(select(func.count()).select_from(table))
            for name, table in metadata.tables.items()
            if name != "counters"  # which count erasures too
        }
    return rows, snapshot(store.data.workspaces), snapshot(store.data.history)


class Unpacked:
    """An export as the standard library reads it. `packed` gives it a right checksum again."""

    def __init__(self, data):
        self.members = {}
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for info in archive:
                content = archive.extractfile(info).read() if info.isfile() else b""
                kind = _KINDS[info.type]
                self.members[info.name] = Member(
                    info.name, kind, len(content), [content], info.mode, 0, info.linkname
                )
        self.about = json.loads(self.read("carrel.json"))
        del self.members["carrel.json"], self.members["carrel.digest"]

    def read(self, name):
        return b"".join(self.members[name].chunks)

    def records(self, name):
        return [json.loads(line) for line in self.read(name).splitlines()]

    def write(self, name, data):
        self.members[name] = Member(name, size=len(data), chunks=[data])
        if name in self.about["sizes"]["parts"]:
            self.about["sizes"]["parts"][name] = len(data)

    def write_records(self, name, records):
        self.write(name, b"".join(json.dumps(record).encode() + b"\n" for record in records))

    def packed(self):
        return b"".join(container_bytes(Kind("export", 1), self.members.values(), self.about))
