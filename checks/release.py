"""Freeze what this release stores: `python -m checks.release`.

It writes tests/releases/<version>.tar.gz: a data directory, a backup of it, a case's export and a pack of
Cursor's chats, which every later release must open. Run it once for each release that changes a stored
format, and never rewrite one.
"""

import json
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from starlette.testclient import TestClient

from carrel import __version__
from carrel.accounts.tokens import issue_token
from carrel.accounts.users import ensure_user, set_password
from carrel.legacy import migrate_notes
from carrel.maintenance.backups.create_backup import take_backup
from carrel.server import create_app
from carrel.settings import Settings
from carrel.store import Store
from tests.cursor.packs.machines import Machine
from tests.support.api import Api
from tests.support.exports import export

RELEASES = Path(__file__).parent.parent / "tests/releases"
NOTES = """
CREATE TABLE notes (id INTEGER PRIMARY KEY, session_id, title, content);
INSERT INTO notes VALUES (1, 'old-chat', 'Plan', 'Step one');
"""


def fill(store: Store, api: Api) -> dict[str, str]:
    """One of everything. Returns the ids and tokens that a test needs."""
    case = api.case("Released", case_number="2024-CV-001")
    set_password(store, ensure_user(store, "member"), "the member's password")
    api.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    agent = api.session(case_id=case["id"], external_id="chat", extra={"kept": True})
    api.ok("POST", f"{agent.url}/messages", {"role": "user", "content": "Grüße\0"})
    small = agent.write("Notes/plan.md", "first", description="The plan")["version"]
    large = agent.write("drafts/long.txt", "long\n" * 100_000)["version"]
    checkpoint = api.ok("POST", f"{agent.workspace}/checkpoints", {"name": "Before"})["id"]
    agent.write("Notes/plan.md", "second")
    agent.call("delete_file", path="drafts", recursive=True)
    erased = api.session(case_id=api.case("Outlived")["id"], name="Erased")
    erased.write("left.txt", "stays")
    api.ok("DELETE", erased.url)
    deleted = api.session()
    deleted.write("a.txt", "in the trash")
    api.ok("DELETE", deleted.url)
    packed = api.session(external_id="packed")
    appended = [packed.write("log.txt", "line\n" * 9000, mode="append")["version"] for _ in range(2)]
    packed.write("log.txt", "")
    (packed.root / "many").mkdir()
    for number in range(50):  # too much for the database, once they are deleted together
        (packed.root / f"many/{number}.txt").write_text(f"{number:7}" * 1000)
    packed.call("delete_file", path="many", recursive=True)
    return fill_hosting(store, api, case["workspace_id"]) | {
        "case": case["id"],
        "appended": appended[-1],
        "outlived": erased.session["case_id"],
        "fork": api.ok("POST", f"{agent.url}/fork", {"checkpoint_id": checkpoint})["id"],
        "narrow_token": agent.with_token(read=["drafts"]).api.token,
        "token": api.token,
        "session_token": agent.with_token().api.token,
        "session": agent.id,
        "small": small,
        "large": large,
        "checkpoint": checkpoint,
        "deleted": deleted.id,
    }


def fill_hosting(store: Store, api: Api, lent_id: str) -> dict[str, str]:
    """A workspace on hold, with a reference, and a script that has made a Word file."""
    worker = api.session(external_id="worker")
    api.ok("PUT", f"{worker.workspace}/references/firm", {"workspace_id": lent_id, "path": "Notes"})
    script = worker.call("run_script", code='write_file("letter.docx", "# Offer")')
    admin = Api(api.http, issue_token(store, ensure_user(store, "admin"))["token"])
    admin.ok("PATCH", f"{worker.workspace}/limits", {"files": 1000, "hold": True})
    return {"script": script["change_id"], "admin_token": admin.token}


def make_pack(folder: Path) -> Path:
    """A recent chat with all that it can have, and a tab of the oldest panel."""
    machine = Machine(folder, "EE")
    machine.full_chat()
    machine.app.old_chat("tab", "Why?", "Because.")
    machine.pack()
    return machine.file


def as_nobodys(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="carrel-") as name:
        folder = Path(name)
        with closing(sqlite3.connect(folder / "app.db")) as database:
            database.executescript(NOTES)
        with Store(Settings(data_dir=folder / "data", database_url=None)) as store:
            token = issue_token(store, ensure_user(store, "owner"))["token"]
            api = Api(TestClient(create_app(store)), token)
            facts = fill(store, api)
            (folder / "export.tar").write_bytes(
                export(api.session(case_id=facts["case"], external_id="chat"))
            )
            migrate_notes(folder / "app.db", owner="owner", store=store)
            migrate_notes(folder / "app.db", owner="owner", store=store, decommission=True)
            take_backup(store, folder / "backup")
        with tempfile.TemporaryDirectory(prefix="cursor-") as cursor_folder:
            make_pack(Path(cursor_folder)).rename(folder / "chats.pack")
        (folder / "facts.json").write_text(json.dumps(facts))
        with tarfile.open(RELEASES / f"{__version__}.tar.gz", "x:gz") as archive:
            archive.add(folder, ".", filter=as_nobodys)


if __name__ == "__main__":
    main()
