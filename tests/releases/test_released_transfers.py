"""The export and the Cursor pack that a release made are taken in, whole. `python -m checks.release` made them."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.cursor.packs.machines import CHAT, Machine, actions
from tests.support.exports import counterpart, history_of, imported
from tests.support.history import roll_back, undo

RELEASES = ["0.5.0.tar.gz"]


@pytest.fixture(params=RELEASES)
def released(request):
    """Gives the bytes of a file in a release's archive."""
    with tarfile.open(Path(__file__).with_name(request.param)) as archive:
        yield lambda name: archive.extractfile(f"./{name}").read()


@pytest.mark.settings(history_days=365_000)
def test_a_released_export_imports_with_its_history(released, owner):
    facts = json.loads(released("facts.json"))
    answer = imported(owner, released("export.tar"))
    assert (answer["title"], answer["case_number"]) == ("Released", "2024-CV-001")
    agent = counterpart(owner, answer, facts["session"])
    assert [each["content"] for each in owner.ok("GET", f"{agent.url}/messages")["items"]] == ["Grüße\0"]
    assert agent.read("Notes/plan.md") == "_Description: The plan_\n\nsecond"

    deletion = next(change for change in history_of(agent) if change["action"] == "delete")
    undo(agent, deletion["id"])
    assert (agent.root / "drafts/long.txt").read_text() == "long\n" * 100_000
    (before,) = owner.ok("GET", f"{agent.workspace}/checkpoints")["items"]
    roll_back(agent, before["id"])
    assert agent.call("read_file", path="Notes/plan.md")["version"] == facts["small"]


def test_a_released_pack_unpacks_with_all_that_its_chats_have(released, tmp_path):
    pack = tmp_path / "released.pack"
    pack.write_bytes(released("chats.pack"))
    here = Machine(tmp_path / "here", "DD", "/home/app")
    assert actions(here.unpack(pack)) == ["added", "added"]
    assert here.texts("tab") == ["Why?", "Because."]
    chat = here.read(CHAT)
    counts = {name: len(chat[name]) for name in ("messages", "subagents", "images", "artifacts")}
    assert counts == {"messages": 5, "subagents": 1, "images": 1, "artifacts": 1}
