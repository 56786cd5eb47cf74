import pytest

from carrel.workspaces import recorder
from tests.support.api import snapshot


@pytest.mark.settings(max_workspace_bytes=100)
def test_over_quota_a_change_is_refused_whole_and_deleting_still_works(agent):
    agent.write("a/a.txt", "x" * 60)
    for tool, arguments in [
        ("write_file", {"path": "new/b.txt", "content": "x" * 41}),
        ("write_file", {"path": "a/a.txt", "content": "x" * 41, "mode": "append"}),
        ("edit_file", {"path": "a/a.txt", "old_text": "x", "new_text": "yy", "replace_all": True}),
        ("copy_file", {"source": "a", "destination": "b"}),
    ]:
        assert agent.refused(tool, **arguments)["code"] == "quota_exceeded"
    for body in (b"x" * 41, iter([b"x" * 41]), iter([b"x" * 500])):
        assert agent.raw("PUT", "new/b", content=body).status_code == 507
    assert sorted(snapshot(agent.root)) == ["Notes", "a", "a/a.txt"]
    agent.write("a/a.txt", "x" * 100)
    agent.call("move_file", source="a", destination="b")
    agent.call("delete_file", path="b", recursive=True)
    agent.write("c.txt", "x")
    assert agent.refused("restore_file", path="b")["code"] == "quota_exceeded"


@pytest.mark.settings(max_workspace_files=2)
def test_files_are_counted_without_a_walk_and_again_before_a_refusal(agent, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(recorder, "count_usage")
        for path in ("a", "b", "b"):
            agent.write(path, "x")
    assert "2 files" in agent.refused("write_file", path="c", content="x")["detail"]
    (agent.root / "a").unlink()
    agent.write("c", "x")
    assert agent.refused("write_file", path="d", content="x")["code"] == "quota_exceeded"
