"""What any release stored opens, whole. `python -m checks.release` made each archive."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from carrel.accounts.sign_in import sign_in_with_password
from carrel.legacy import migrate_notes
from carrel.workspaces import trash
from tests.support.api import Agent, Api
from tests.web.visitor import Visitor

RELEASES = sorted(Path(__file__).parent.glob("*.tar.gz"))


def test_there_is_a_release_to_open():
    assert RELEASES


@pytest.mark.settings(history_days=365_000)
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_released_data_opens_whole(release, unpack, tmp_path, request):
    facts = unpack(release.name)
    store, http = request.getfixturevalue("store"), request.getfixturevalue("http")

    owner = Api(http, facts["token"])
    (case,) = owner.ok("GET", "/v1/cases?q=2024-cv")["items"]
    member = Api(http, sign_in_with_password(store, "member", "the member's password", "127.0.0.1"))
    assert member.ok("GET", f"/v1/cases/{case['id']}")["title"] == "Released"
    session = owner.session(case_id=case["id"], external_id="chat").session
    assert (session["id"], session["extra"]) == (facts["session"], {"kept": True})

    agent = Agent(Api(http, facts["session_token"]), session)
    assert [each["content"] for each in agent.api.ok("GET", f"{agent.url}/messages")["items"]] == ["Grüße\0"]
    assert agent.read("Notes/plan.md") == "_Description: The plan_\n\nsecond"
    assert [change["action"] for change in agent.call("file_history")["changes"]] == [
        "delete",
        "write",
        "write",
        "write",
    ]
    whole = {"session_id": agent.id, "dry_run": True}
    its_work = agent.api.ok("POST", f"{agent.workspace}/checkpoints/{facts['checkpoint']}/restore", whole)
    assert its_work["differences"] == [
        {"path": "Notes/plan.md", "change": "changed"},
        {"path": "drafts/long.txt", "change": "added"},
    ]
    agent.call("restore_file", path="copy.txt", version=facts["large"])
    assert (agent.root / "copy.txt").read_text() == "long\n" * 100_000
    agent.api.ok("POST", f"{agent.workspace}/checkpoints/{facts['checkpoint']}/restore")
    assert agent.call("read_file", path="Notes/plan.md")["version"] == facts["small"]
    assert (agent.root / "drafts/long.txt").exists()

    if "appended" in facts:  # from 0.2.0 on
        packed = owner.session(external_id="packed")
        packed.call("restore_file", path="many")
        assert all(packed.read(f"many/{number}.txt") == f"{number:7}" * 1000 for number in range(50))
        packed.call("restore_file", path="log.txt", version=facts["appended"])
        assert (packed.root / "log.txt").read_text() == "line\n" * 18_000
        fork = Agent(owner, owner.ok("GET", f"/v1/sessions/{facts['fork']}"))
        assert fork.session["forked_from"] == agent.id
        assert fork.read("Notes/plan.md") == "_Description: The plan_\n\nfirst"
        narrow = Agent(Api(http, facts["narrow_token"]), session)
        assert [entry["path"] for entry in narrow.call("list_files")["entries"]] == ["drafts"]
        visitor = Visitor(http)
        visitor.sign_in(token=facts["token"])
        assert "Erased" in visitor.reads(f"/cases/{facts['outlived']}/history")

    if "script" in facts:  # from 0.4.0 on
        worker = owner.session(external_id="worker")
        assert worker.read("firm:plan.md") == "_Description: The plan_\n\nfirst"
        script = owner.ok("GET", f"{worker.workspace}/history/{facts['script']}/script")
        assert script["code"] == 'write_file("letter.docx", "# Offer")'
        assert not worker.write("letter.docx", "# New offer")["created"]  # it is still known to be Carrel's
        limits = Api(http, facts["admin_token"]).ok("GET", f"{worker.workspace}/limits")
        assert (limits["files"], limits["hold"]) == (1000, True)

    assert Path(trash.restore(store, facts["deleted"])["path"], "a.txt").read_text() == "in the trash"
    assert owner.session(external_id="old-chat").read("Notes/Plan.md") == "_Description: Plan_\n\nStep one"
    (table,) = store.data.archives.glob("*.jsonl")
    migrate_notes(tmp_path / "released/app.db", restore=True, archive=table, store=store)
    with closing(sqlite3.connect(tmp_path / "released/app.db")) as database:
        assert database.execute("SELECT * FROM notes").fetchall() == [(1, "old-chat", "Plan", "Step one")]
