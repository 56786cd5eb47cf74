"""Notes as resources, and names that JSON cannot hold."""

import json
import os
import sys

import pytest

from tests.mcp.wires import Posts


@pytest.fixture
def posts(agent):
    return Posts(agent)


def test_the_text_is_what_rest_gives_a_model(agent, posts):
    agent.write("a.txt", "one\ntwo\n")
    for path in ("a.txt", "b.txt"):
        text = agent.post("read_file", {"Accept": "text/plain"}, path=path).text
        assert posts.call("read_file", path=path)["content"] == [{"type": "text", "text": text}]


def test_notes_are_resources_with_their_descriptions(agent, posts):
    agent.write("Notes/law/#1 100% é.md", "Body\n", description="First")
    agent.write("Notes/data.csv", "not a note")
    (note,) = posts.result("resources/list")["resources"]
    assert (note["name"], note["description"], note["mimeType"]) == (
        "law/#1 100% é.md",
        "First",
        "text/markdown",
    )
    assert note["uri"] == "carrel:///Notes/law/%231%20100%25%20%C3%A9.md"
    assert (
        posts.result("resources/read", uri=note["uri"])["contents"][0]["text"]
        == "_Description: First_\n\nBody\n"
    )


@pytest.mark.settings(max_result_chars=100, max_json_bytes=5000)
def test_resources_page_and_a_long_note_comes_whole(agent, posts):
    for number in range(12):
        (agent.root / f"Notes/{number:02}.md").write_text("A line\n" * 100 * number)
    names, page = [], {"nextCursor": None}
    while "nextCursor" in page:
        page = posts.result("resources/list", cursor=page["nextCursor"])
        assert len(page["resources"]) < 12
        names += [note["name"] for note in page["resources"]]
    assert names == [f"{number:02}.md" for number in range(12)]
    assert (
        posts.result("resources/read", uri="carrel:///Notes/07.md")["contents"][0]["text"] == "A line\n" * 700
    )
    assert posts.ask("resources/read", uri="carrel:///Notes/08.md")["error"]["data"]["code"] == "too_large"

    (template,) = posts.result("resources/templates/list")["resourceTemplates"]
    reference = {"type": "ref/resource", "uri": template["uriTemplate"]}
    found = posts.result("completion/complete", ref=reference, argument={"name": "name", "value": "1"})
    assert found["completion"] == {"values": ["10.md", "11.md"], "hasMore": False}


@pytest.mark.parametrize(
    "uri",
    ["carrel:///Notes/gone.md", "carrel:///a.md", "carrel:///Notes/%2E%2E/a.md", "Notes/a.md", "test://a"],
)
def test_what_is_not_a_note_is_no_resource(agent, posts, uri):
    agent.write("a.md", "text")
    agent.write("Notes/a.md", "text")
    assert posts.ask("resources/read", uri=uri)["error"]["code"] == -32002


def test_a_note_that_links_out_is_not_read(agent, posts, tmp_path):
    (tmp_path / "outside.md").write_text("outside")
    (agent.root / "Notes/link.md").symlink_to(tmp_path / "outside.md")
    assert posts.result("resources/list")["resources"] == []
    assert (
        posts.ask("resources/read", uri="carrel:///Notes/link.md")["error"]["data"]["code"]
        == "outside_workspace"
    )


def test_without_its_notes_folder_a_workspace_has_no_resources(agent, posts):
    (agent.root / "Notes").rmdir()
    assert posts.result("resources/list")["resources"] == []


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS takes only UTF-8 names")
def test_a_name_that_is_not_utf8_is_spelled_so_that_it_can_be_used(agent, posts):
    (agent.root / os.fsdecode(b"Notes/caf\xe9.md")).write_text("Menu\n")
    listed = posts.call("list_files", path="Notes")
    path = listed["structuredContent"]["entries"][0]["path"]
    assert path == "Notes/caf\\udce9.md"
    results = [
        listed,
        posts.call("read_file", path=path),
        posts.call("search_files", pattern="Menu"),
        posts.call("edit_file", path=path, old_text="Menu", new_text="Card"),
        posts.call("file_history"),
    ]
    assert all(not result["isError"] for result in results)
    (note,) = posts.result("resources/list")["resources"]
    assert "Card" in posts.result("resources/read", uri=note["uri"])["contents"][0]["text"]
    json.dumps([results, note], ensure_ascii=False).encode()  # no lone surrogate is sent
