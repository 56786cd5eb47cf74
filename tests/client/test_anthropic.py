"""Anthropic's own tool runner, driven by a scripted model."""

import asyncio

import pytest
from anthropic import Anthropic, AsyncAnthropic
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from carrel.client import AsyncClient, Client
from carrel.client.anthropic import AsyncCarrelMemoryTool, CarrelMemoryTool, async_runner_tools, runner_tools
from tests.client.samples import NOT_UNICODE, WITH_A_BROKEN_ATTACHMENT
from tests.support.api import snapshot

ASK = {"model": "scripted", "max_tokens": 99, "messages": [{"role": "user", "content": "Go."}]}
PLAN = "/memories/case/plan.md"


def run_sync(session):
    tools = [CarrelMemoryTool(session), *runner_tools(session)]
    with Anthropic() as anthropic:
        anthropic.beta.messages.tool_runner(tools=tools, **ASK).until_done()


def run_async(session):
    async def run():
        async with AsyncClient() as client, AsyncAnthropic() as anthropic:
            same = await client.session(session.id)
            tools = [AsyncCarrelMemoryTool(same), *await async_runner_tools(same)]
            await anthropic.beta.messages.tool_runner(tools=tools, **ASK).until_done()

    asyncio.run(run())


@pytest.mark.parametrize("run", [run_sync, run_async])
def test_the_runner_creates_reads_edits_and_searches(model, sync_session, root, run):
    steps = [
        ("memory", {"command": "view", "path": "/memories"}, "0B\t/memories"),
        ("memory", {"command": "create", "path": PLAN, "file_text": "Hearing: May\n"}, "created"),
        (
            "memory",
            {"command": "str_replace", "path": PLAN, "old_str": "May", "new_str": "June"},
            "+Hearing: June",
        ),
        (
            "memory",
            {"command": "insert", "path": PLAN, "insert_line": 0, "insert_text": "# Plan\n"},
            "edited",
        ),
        ("memory", {"command": "view", "path": PLAN}, "     1\t# Plan\n     2\tHearing: June"),
        ("write_file", {"path": "brief.txt", "content": "Due in May\n"}, "Created brief.txt"),
        ("edit_file", {"path": "brief.txt", "old_text": "May", "new_text": "June"}, "+Due in June"),
        ("read_file", {"path": "brief.txt"}, "1\tDue in June"),
        ("search_files", {"pattern": "Ju.e"}, "memories/case/plan.md:2:Hearing: June"),
        ("memory", {"command": "view", "path": "/memories/../brief.txt"}, "Error invalid_path"),
        ("read_file", {"path": "../brief.txt"}, "Error outside_workspace"),
    ]
    model.script = [step[:2] for step in steps]
    run(sync_session)
    for (*_, expected), (text, failed) in zip(steps, model.results(), strict=True):
        assert expected in text
        assert failed == expected.startswith("Error")
    assert (root / "memories/case/plan.md").read_text() == "# Plan\nHearing: June\n"
    assert model.requests[0]["tools"] == [
        {"type": "memory_20250818", "name": "memory"},
        *sync_session.tools("anthropic"),
    ]


@pytest.fixture
def memory(sync_session):
    tool = CarrelMemoryTool(sync_session)
    return lambda command, **arguments: tool.call({"command": command, **arguments})


def test_it_answers_as_the_sdks_own_tool_does(sync_session, root, tmp_path):
    def outcome(tool, command):
        try:
            return tool.call(command)
        except ToolError:
            return "refused"

    ours, theirs = CarrelMemoryTool(sync_session), BetaLocalFilesystemMemoryTool(str(tmp_path))
    for command in [
        {"command": "create", "path": PLAN, "file_text": "a\nb\nb\nd"},
        {"command": "create", "path": PLAN, "file_text": "lost"},
        {"command": "view", "path": PLAN},
        {"command": "view", "path": PLAN, "view_range": [2, 3]},
        {"command": "view", "path": PLAN, "view_range": [0, -1]},
        {"command": "view", "path": "/memories/none"},
        {"command": "str_replace", "path": PLAN, "old_str": "b", "new_str": "c"},
        {"command": "str_replace", "path": PLAN, "old_str": "z", "new_str": "c"},
        {"command": "insert", "path": PLAN, "insert_line": 4, "insert_text": "e"},
        {"command": "insert", "path": PLAN, "insert_line": 6, "insert_text": "g"},
        {"command": "insert", "path": PLAN, "insert_line": -1, "insert_text": "g"},
        {"command": "create", "path": "/memories/empty", "file_text": ""},
        {"command": "insert", "path": "/memories/empty", "insert_line": 0, "insert_text": "first"},
        {"command": "rename", "old_path": "/memories/empty", "new_path": PLAN},
        {"command": "rename", "old_path": PLAN, "new_path": "/memories/plan.md"},
        {"command": "delete", "path": "/memories/case"},
        {"command": "delete", "path": "/memories/case"},
        {"command": "delete", "path": "/memories"},
    ]:
        assert outcome(ours, command) == outcome(theirs, command), command
    kept = [
        {file.name: file.read_bytes() for file in (top / "memories").iterdir()} for top in (root, tmp_path)
    ]
    assert kept[0] == kept[1] == {"plan.md": b"a\nb\nb\nd\ne\n", "empty": b"first\n"}


def test_a_folder_is_shown_two_levels_deep_without_hidden_files(memory, sync_session):
    for path in ("a/b/c.md", "a/.hidden", ".git/config", "top.md"):
        sync_session.upload(f"memories/{path}", b"x" * 1536)
    assert memory("view", path="/memories/").splitlines()[2:] == [
        "0B\t/memories/a/",
        "0B\t/memories/a/b/",
        "1.5K\t/memories/top.md",
    ]


@pytest.mark.parametrize(
    "path", ["/memories/../a", "/memories\\..\\a", "/memories2/a", "a", "/", "/memories/.", None, 7]
)
def test_nothing_beside_the_memories_can_be_changed(memory, root, path):
    (root / "a").write_text("kept")
    memory("create", path=PLAN, file_text="x")
    for command, arguments in [
        ("delete", {"path": path}),
        ("create", {"path": path, "file_text": "x"}),
        ("rename", {"old_path": PLAN, "new_path": path}),
    ]:
        with pytest.raises(ToolError, match="invalid_path"):
            memory(command, **arguments)
    assert sorted(entry.name for entry in root.iterdir()) == ["Notes", "a", "memories"]


def test_an_insert_keeps_the_encoding_and_line_ends(memory, sync_session):
    sync_session.upload("memories/a.txt", "é\r\nc\r\n".encode("utf-16"))
    memory("insert", path="/memories/a.txt", insert_line="1", insert_text="b")
    assert sync_session.read_bytes("memories/a.txt") == "é\r\nb\r\nc\r\n".encode("utf-16")


def test_a_long_file_says_how_to_go_on(memory):
    memory("create", path=PLAN, file_text="line\n" * 2001)
    assert memory("view", path=PLAN).endswith("view_range=[2001, -1].]")
    assert memory("view", path=PLAN, view_range=[2001, -1]).endswith("  2001\tline")
    for wrong in ([3, 2], [1], [2002, -1], "all"):
        with pytest.raises(ToolError, match="view_range"):
            memory("view", path=PLAN, view_range=wrong)


def test_memories_may_be_the_notes_and_clearing_them_leaves_the_rest(sync_session, root):
    tool = CarrelMemoryTool(sync_session, "Notes")
    sync_session.write_file("brief.txt", "kept")
    tool.call({"command": "create", "path": "/memories/dates.md", "file_text": "# Key dates\n"})
    assert tool.call({"command": "view", "path": "/memories"}).endswith("/memories/dates.md\tKey dates")
    tool.clear_all_memory()
    assert sorted(path.name for path in root.rglob("*")) == ["Notes", "brief.txt"]


def test_a_read_only_token_views_but_does_not_write(sync_session, served):
    with Client(served.url, sync_session.create_token(read_only=True)["token"]) as agent:
        tool = CarrelMemoryTool(agent.session(sync_session.id))
        assert tool.call({"command": "view", "path": "/memories"}).endswith("0B\t/memories")
        with pytest.raises(ToolError, match="read_only"):
            tool.call({"command": "create", "path": PLAN, "file_text": "x"})


def test_a_link_does_not_lead_out_of_the_memories(memory, root):
    (root / "memories").mkdir()
    (root / "memories/mine.md").write_text("mine")
    (root / "Notes/secret.md").write_text("secret")
    (root / "memories/out").symlink_to("../Notes")
    (root / "memories/dangling.md").symlink_to("../Notes/planted.md")
    before, secret = snapshot(root), "/memories/out/secret.md"
    for command, arguments in [
        ("view", {"path": secret}),
        ("view", {"path": "/memories/out"}),
        ("create", {"path": "/memories/dangling.md", "file_text": "x"}),
        ("str_replace", {"path": secret, "old_str": "secret", "new_str": "x"}),
        ("insert", {"path": secret, "insert_line": 0, "insert_text": "x"}),
        ("delete", {"path": secret}),
        ("rename", {"old_path": secret, "new_path": "/memories/taken.md"}),
        ("rename", {"old_path": "/memories/mine.md", "new_path": "/memories/out/mine.md"}),
    ]:
        with pytest.raises(ToolError, match="not inside /memories"):
            memory(command, **arguments)
    assert snapshot(root) == before
    assert "deleted" in memory("delete", path="/memories/out")


def test_the_model_is_told_what_was_not_read_or_is_a_guess(memory, sync_session):
    sync_session.upload("memories/offer.eml", WITH_A_BROKEN_ATTACHMENT)
    sync_session.upload("memories/old.txt", NOT_UNICODE)
    old = "/memories/old.txt"
    assert sync_session.read_file("memories/offer.eml")["unread"] in memory(
        "view", path="/memories/offer.eml"
    )
    assert "is a guess" in memory("view", path=old)
    assert "is a guess" in memory("str_replace", path=old, old_str="Mieter", new_str="P\u00e4chter")
    assert "is a guess" in memory("insert", path=old, insert_line=0, insert_text="\u00dcbergabe")


def test_a_created_document_is_real_and_its_warnings_reach_the_model(sync_session, root):
    command = {"command": "create", "path": "/memories/a.pdf", "file_text": "# Advice <!-- aside -->"}
    assert "Comments were left out" in CarrelMemoryTool(sync_session).call(command)
    assert next(root.rglob("a.pdf")).read_bytes().startswith(b"%PDF-")
