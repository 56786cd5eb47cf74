import pytest

from carrel.change import recorder
from carrel.errors import CarrelError
from carrel.workspaces import transfers
from carrel.workspaces.access import owners_workspace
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


@pytest.mark.settings(max_workspace_bytes=100)
def test_uploads_under_way_count_together(agent, store):
    workspace = owners_workspace(store, agent.session["workspace_id"])
    with (
        transfers.begin_put(workspace, "declared", 60),
        transfers.begin_put(workspace, "chunked", None) as chunked,
    ):
        chunked.write(b"x" * 40)
        for refused in (lambda: chunked.write(b"x"), lambda: transfers.begin_put(workspace, "third", 1)):
            with pytest.raises(CarrelError, match="quota_exceeded"):
                refused()
        transfers.finish_put(workspace, "chunked", chunked)
    assert agent.raw("PUT", "after", content=iter([b"x" * 60])).status_code == 201
    assert snapshot(agent.root) == {"Notes": None, "chunked": b"x" * 40, "after": b"x" * 60}


@pytest.mark.settings(max_workspace_bytes=50)
def test_a_users_staged_uploads_have_a_limit(owner, user, store):
    def stage(api, content):
        return api.request("POST", "/v1/uploads?name=a", content=content).status_code

    assert [stage(owner, body) for body in (b"x" * 60, b"x" * 41, iter([b"x" * 41]), b"x" * 40)] == [
        201,
        507,
        507,
        201,
    ]
    assert (stage(user("other"), b"x" * 100), len(list(store.data.uploads.iterdir()))) == (201, 3)


@pytest.mark.settings(max_message_bytes=3000)
def test_a_workspaces_messages_have_a_limit(owner):
    case = owner.case()["id"]
    one, other = (owner.session(case_id=case) for _ in range(2))

    def post(agent, size, **fields):
        message = {"role": "user", "content": "é" * (size // 2), **fields}
        return owner.request("POST", f"{agent.url}/messages", json=message).status_code

    assert [post(one, 2000, external_id="m") for _ in range(3)] == [201] * 3  # each replaces the last
    assert (post(other, 1000), post(owner.session(), 1000)) == (507, 201)
    owner.ok("DELETE", one.url)
    assert post(other, 1000) == 201


@pytest.mark.settings(max_workspace_folders=3)
def test_folders_have_a_quota(agent):
    agent.call("create_directory", path="a/b")
    for tool, arguments in [
        ("create_directory", {"path": "c/d"}),
        ("write_file", {"path": "c/d/e.txt", "content": ""}),
        ("copy_file", {"source": "a", "destination": "c"}),
        ("move_file", {"source": "a", "destination": "c/d/a"}),
    ]:
        assert agent.refused(tool, **arguments)["code"] == "quota_exceeded"
    (agent.root / "a/b").rmdir()
    agent.call("create_directory", path="c/d")
