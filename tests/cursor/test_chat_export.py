"""Exporting chats as Markdown and JSON."""

import json
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from carrel import cursor
from tests.cursor.refusals import refusal
from tests.cursor.stores import HOUR, START, iso

EXPECTED = """\
# one

- Workspace: `/work/app`
- Started: 2025-10-09 09:53 UTC
- Updated: 2025-10-09 09:53 UTC
- Cursor chat: `{id}`

## User (2025-10-09 09:53 UTC)

/work/app/src/main.py fails in one

## Assistant (2025-10-09 09:53 UTC)

> **Thinking**
>
> Read it first.

**Tool:** `read_file` (completed)

- path: `/work/app/src/main.py`
- targetDirectory: `/work/app2/lib`
- command: `/work/app/run`

**Result:**

contents:

```
a = 1
b = 2
```

Fixed one.

```python
a = 2
```
"""


def test_markdown_shows_code_thinking_and_tool_calls(scene):
    s = scene()
    assert cursor.to_markdown(s.bench.read(s.chats[0])) == EXPECTED.format(id=s.chats[0])


def test_no_title_or_code_breaks_out_of_its_place_in_the_markdown(build):
    bench = build()
    title = "<b>*a*</b>\n# [x](y) _z_ snake_case #"
    code = "```\n## inside\n````"
    conversation = [
        {"type": 1, "text": "cut off in\n```py\ncode"},
        {"type": 2, "codeBlocks": [{"content": code, "languageId": "x`\n# y"}]},
        {"type": 1, "text": "last"},
    ]
    bench.db.put("composerData:c", {"name": title, "conversation": conversation}, "cursorDiskKV")
    tokens = MarkdownIt().parse(cursor.to_markdown(bench.read("c")))
    headings = [tokens[n + 1].children for n, token in enumerate(tokens) if token.type == "heading_open"]
    assert [[child.content for child in children] for children in headings] == [
        [title.replace("\n", " ")],
        ["User"],
        ["Assistant"],
        ["User"],
    ]
    assert [token.content for token in tokens if token.type == "fence"] == ["code\n", code + "\n"]


@pytest.mark.parametrize("format", ["md", "json"])
def test_neither_title_nor_id_decides_the_folder_that_an_export_lands_in(build, tmp_path, format):
    bench, out = build("B"), tmp_path / "a" / "out"
    space = bench.space("/work/app")
    odd = ["../../x", "/etc/x", "CON", "con", "a/b", "a\\b", "Plan", "plan", "x" * 400, "."]
    chats = [space.chat(name, chat_id=name) for name in odd] + [space.chat("../../title")]
    files = [Path(item["path"]) for item in cursor.export(bench.store, out, format=format)["items"]]
    assert sorted(path for path in out.parent.rglob("*") if path.is_file()) == sorted(files)
    assert {file.parent for file in files} == {out}
    assert len({file.name.lower() for file in files} - {f"con.{format}"}) == len(chats)
    assert out / f"{chats[-1]}.{format}" in files


def test_an_unknown_chat_stops_an_export_before_it_writes(scene, tmp_path):
    s = scene()
    assert refusal(cursor.export, s.bench.store, tmp_path / "out", [1, "nothing"]).code == "session_not_found"
    assert not (tmp_path / "out").exists()


def test_artifacts_are_the_snapshots_of_that_workspace_from_the_chats_time(scene):
    s, during = scene(), START + HOUR + 2000
    for at, content in ((START, b"before"), (during, b"during\r\n"), (during + HOUR, b"after")):
        s.source.snapshot("src/my file.py", at, content)
    s.source.snapshot("logo.png", during + 1, b"\x89PNG\xff")
    s.sibling.snapshot("other.py", during, b"another project")
    assert s.bench.read(s.chats[0])["artifacts"] == [
        {"path": "src/my file.py", "timestamp": iso(during), "content": "during\r\n"},
        {"path": "logo.png", "timestamp": iso(during + 1), "content": "iVBOR/8=", "encoding": "base64"},
    ]


def test_a_history_entry_cannot_name_a_file_outside_its_folder(scene):
    s, during = scene(), START + HOUR
    folder = s.source.snapshot("a.py", during, b"kept")
    (folder / "link").symlink_to(s.bench.db.path)
    index = json.loads((folder / "entries.json").read_text())
    names = ("../../globalStorage/state.vscdb", str(s.bench.db.path), "link", "missing")
    index["entries"] += [{"id": name, "timestamp": during} for name in names]
    (folder / "entries.json").write_text(json.dumps(index))
    (s.source.snapshot("b.py", during, b"lost") / "entries.json").write_text("{broken")
    chat = s.bench.read(s.chats[0])
    assert [artifact["content"] for artifact in chat["artifacts"]] == ["kept"]
    assert [found["code"] for found in chat["problems"]] == ["broken_row"] * 2
