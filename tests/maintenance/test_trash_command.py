"""`carrel trash`."""

import json

from sqlalchemy import update

from carrel.db.schema import workspaces


def test_a_deleted_case_is_listed_and_comes_back_whole(carrel, owner):
    case = owner.case("Smith \x1b[2J v. Jones")
    agent = owner.session(case_id=case["id"])
    agent.write("drafts/brief.md", "The brief")
    owner.ok("DELETE", f"/v1/cases/{case['id']}")
    listed = carrel("trash").stdout
    assert case["id"] in listed
    assert "Smith \\x1b[2J v. Jones" in listed
    assert (
        json.loads(carrel("trash", "restore", case["id"], "--json").stdout)["path"] == case["workspace_path"]
    )
    assert agent.read("drafts/brief.md") == "The brief"


def test_purging_takes_only_what_is_named_or_old_enough(carrel, store, owner):
    old, named, kept = sessions = [owner.session() for _ in range(3)]
    for agent in sessions:
        owner.ok("DELETE", agent.url)
    with store.db.write() as connection:
        this = workspaces.c.id == old.session["workspace_id"]
        connection.execute(update(workspaces).where(this).values(deleted_at=1))
    assert carrel("trash", "purge").returncode == 2
    assert carrel("trash", "purge", "--older-than", 30).stdout == "Purged for good: 1.\n"
    partly = carrel("trash", "purge", "unknown", named.id, "--json")
    assert partly.returncode == 1
    result = json.loads(partly.stdout)
    assert [[item["id"] for item in result[key]] for key in ("purged", "failed")] == [[named.id], ["unknown"]]
    assert [item["id"] for item in json.loads(carrel("trash", "list", "--json").stdout)["items"]] == [kept.id]
    assert [path.name for path in store.data.trash.iterdir()] == [kept.root.name]
