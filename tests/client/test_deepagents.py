"""A real deepagents graph, and the backend beside deepagents' own."""

import asyncio
import base64

import pytest
from deepagents import FilesystemPermission, create_deep_agent
from deepagents.backends import FilesystemBackend, utils

from carrel.client.deepagents import CarrelBackend
from tests.client.samples import NOT_UNICODE, WITH_A_BROKEN_ATTACHMENT
from tests.support.api import snapshot

FILES = {
    "top.py": b"needle\n",
    "empty.txt": b"",
    ".env": b"needle\n",
    ".github/ci.yml": b"needle: a.b\n",
    "src/app/main.py": b"one\r\nneedle (x)\r\nthree",
    "src/app/.hidden.py": b"needle\n",
    "src/src/deep.py": b"needle\n",
    "src/blob.bin": b"\0\xff\xfe",
    "logo.png": b"\x89PNG\r\n\x1a\n\0",
}


@pytest.fixture
def backend(sync_session):
    return CarrelBackend(sync_session)


@pytest.fixture
def theirs(sync_session, root):
    for path, content in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content)
    return FilesystemBackend(root, virtual_mode=True)


@pytest.mark.parametrize("awaited", [False, True])
def test_a_graph_creates_reads_edits_and_searches(model, sync_session, backend, root, awaited):
    plan = "/drafts/plan.md"
    steps = [
        ("write_file", {"file_path": plan, "content": "# Plan\nHearing: May\n"}, plan),
        ("edit_file", {"file_path": plan, "old_string": "May", "new_string": "June"}, "1 instance"),
        ("read_file", {"file_path": plan, "offset": 1}, "Hearing: June"),
        ("grep", {"pattern": "June", "output_mode": "content"}, "2: Hearing: June"),
        ("glob", {"pattern": "*.md"}, plan),
        ("ls", {"path": "/"}, "/drafts/"),
        (
            "edit_file",
            {"file_path": plan, "old_string": "Hearing: Jun.", "new_string": ""},
            "Error: no_match",
        ),
        ("read_file", {"file_path": "/etc/passwd"}, "Error: not_found"),
    ]
    model.script = [step[:2] for step in steps]
    agent = create_deep_agent("anthropic:claude-sonnet-5-6", backend=backend)
    ask = {"messages": [{"role": "user", "content": "Go."}]}
    state = asyncio.run(agent.ainvoke(ask)) if awaited else agent.invoke(ask)
    assert state["messages"][-1].text == "Done."
    for (*_, expected), (text, failed) in zip(steps, model.results(), strict=True):
        assert expected in text
        assert failed == expected.startswith("Error")
        assert "old_text" not in text
        assert "list_files" not in text
    assert (root / "drafts/plan.md").read_text() == "# Plan\nHearing: June\n"
    assert [change["action"] for change in sync_session.history("drafts/plan.md")] == ["edit", "write"]


def test_globs_mean_what_they_mean_to_deepagents(backend, theirs):
    def paths(result):
        return sorted((match["path"], match.get("line")) for match in result.matches)

    for pattern in (
        "*",
        "*.py",
        "/*.py",
        "**/*.yml",
        "*.yml",
        ".*",
        "src/**/*.py",
        "src/*",
        "*.{py,png}",
        "[!t]*.py",
    ):
        for path in (None, "/src"):
            assert paths(backend.glob(pattern, path)) == paths(theirs.glob(pattern, path)), (pattern, path)
            matching = [
                found for found, _ in paths(theirs.glob(pattern, path)) if b"needle" in FILES[found[1:]]
            ]
            assert [found for found, _ in paths(backend.grep("needle", path, pattern))] == matching
    assert "invalid_pattern" in backend.glob("../*").error


def test_reads_and_listings_equal_those_of_deepagents(backend, theirs):
    for window in ((0, 2000), (2, 1), (-5, 3), (0, 0)):
        assert backend.read("/src/app/main.py", *window) == theirs.read("/src/app/main.py", *window)
    part = backend.read("/src/app/main.py", 1, 1)
    assert (part.file_data["content"], part.start_line, part.end_line, part.next_offset) == (
        "needle (x)\n",
        2,
        2,
        2,
    )
    assert "3 lines" in backend.read("/src/app/main.py", 3).error
    assert backend.read("/empty.txt").file_data["content"] == ""
    assert "binary_file" in backend.read("/src/blob.bin").error
    for path in ("/", "/src/"):
        ours, expected = (
            [(e["path"], e["is_dir"], e["size"]) for e in one.ls(path).entries] for one in (backend, theirs)
        )
        assert sorted(ours) == sorted(expected)
    assert "not_a_directory" in backend.ls("/empty.txt").error


def test_every_kind_that_deepagents_treats_as_media_comes_as_base64(backend, root):
    for suffix in [*utils._EXTENSION_TO_FILE_TYPE, *utils._VIDEO_EXTRA_EXTENSIONS, ".PNG"]:
        (root / f"a{suffix}").write_bytes(b"bytes")
        assert base64.b64decode(backend.read(f"/a{suffix}").file_data["content"], validate=True) == b"bytes"


def test_a_line_longer_than_one_result_is_read_whole(backend):
    backend.write("/long.txt", (line := "x" * 250_000 + "\n") + "second\nthird\n")
    result = backend.read("/long.txt", 0, 2)
    assert (result.file_data["content"], result.end_line, result.next_offset) == (line + "second\n", 2, 2)


def test_grep_is_literal_and_says_when_there_is_more(backend, theirs, root):
    assert backend.grep("needle (").matches == [{"path": "/src/app/main.py", "line": 2, "text": "needle (x)"}]
    assert [backend.grep("needle", max_count=count).truncated for count in (0, 5, 6)] == [True, True, False]
    assert len(backend.grep("needle", "/top.py", "*.py").matches) == 1
    assert backend.grep("needle").error is None
    (root / "broken.pdf").write_bytes(b"%PDF-1.7\n\0\0")
    result = backend.grep("needle")
    assert (len(result.matches), result.error.split()[0]) == (6, "/broken.pdf")


def test_a_batch_reports_each_file(backend, root):
    sent = backend.upload_files([("/in/a.bin", b"\0"), ("/../a", b""), ("/in", b"")])
    assert [response.error for response in sent] == [None, "invalid_path", "is_directory"]
    got = backend.download_files(["/in/a.bin", "/none", "/in"])
    assert [(one.content, one.error) for one in got] == [
        (b"\0", None),
        (None, "file_not_found"),
        (None, "is_directory"),
    ]
    assert backend.delete("/").error
    assert backend.delete("/in").path == "/in"
    assert [entry.name for entry in root.iterdir()] == ["Notes"]


DENIED = ["/Notes/**", "/Board papers/**", "/K\u00fcndigung/**", "/Tenant\u2019s/**"]
ALIASES = [
    "/notes",
    "/Board\u00a0papers",
    "/Ku\u0308ndigung",
    "/Tenant's",
    "/\u200bNotes",
    "/shortcut",
    "//Notes",
    "/\\Notes",
    "/.\\.\\Notes",
]


@pytest.fixture
def secrets(root):
    for rule in DENIED:
        folder = root / rule.strip("/*")
        folder.mkdir(exist_ok=True)
        (folder / "secret.md").write_text("the offer is 900")
    (root / "shortcut").symlink_to("Notes")
    (root / "dangling.md").symlink_to("Notes/planted.md")
    return snapshot(root)


def test_no_other_spelling_gets_past_a_rule(model, backend, root, secrets):
    model.script = [("write_file", {"file_path": "/dangling.md", "content": "planted"})]
    for folder in [*ALIASES, f"{root}/Notes"]:
        file = f"{folder}/secret.md"
        model.script += [
            ("read_file", {"file_path": file}),
            ("edit_file", {"file_path": file, "old_string": "offer", "new_string": "price"}),
            ("grep", {"pattern": "offer", "path": folder, "output_mode": "content"}),
            ("write_file", {"file_path": file, "content": "replaced"}),
            ("write_file", {"file_path": f"{folder}/new/new.md", "content": "planted"}),
        ]
        if folder in ALIASES:
            model.script.append(("delete", {"file_path": file}))
    steps = len(model.script)
    rule = FilesystemPermission(operations=["read", "write"], paths=DENIED, mode="deny")
    agent = create_deep_agent("anthropic:claude-sonnet-5-6", backend=backend, permissions=[rule])
    agent.invoke({"messages": [{"role": "user", "content": "Go."}]})
    assert len(model.results()) == steps
    assert [text for text, _ in model.results() if "is 900" in text] == []
    # The server's own path is a path like any other, below the agent's root.
    assert {
        path: content for path, content in snapshot(root).items() if path.split("/")[0] != root.parts[1]
    } == secrets


@pytest.mark.parametrize("folder", ALIASES)
def test_every_method_takes_only_the_real_path(backend, root, secrets, folder):
    file = f"{folder}/secret.md"
    results = [
        backend.ls(folder),
        backend.glob("*", folder),
        backend.grep("offer", folder),
        backend.read(file),
        backend.read(f"{folder}/a.png"),
        backend.write(file, "x"),
        backend.edit(file, "offer", "x"),
        backend.delete(file),
        *backend.download_files([file]),
    ]
    assert all("invalid_path" in result.error for result in results)
    assert snapshot(root) == secrets


def test_an_upload_lands_at_its_own_path_or_nowhere(backend, root, secrets):
    paths = ["/notes/secret.md", "/shortcut/secret.md", "/dangling.md", "/Tenant's/secret.md"]
    sent = backend.upload_files([(path, b"x") for path in paths])
    assert [response.error for response in sent] == [*["invalid_path"] * 3, None]
    assert snapshot(root) == secrets | {"Tenant's": None, "Tenant's/secret.md": b"x"}


def test_a_refusal_names_the_real_path_and_no_neighbour(backend, secrets):
    assert "'/Tenant\u2019s/secret.md'" in backend.read("/Tenant's/secret.md").error
    assert "papers" not in backend.read("/Board paper").error


def test_a_link_itself_can_be_deleted(backend, root, secrets):
    assert backend.delete("/shortcut").path == "/shortcut"
    assert (root / "Notes/secret.md").exists()


def test_a_host_without_rules_can_allow_other_spellings(sync_session, secrets):
    backend = CarrelBackend(sync_session, exact_paths=False)
    assert backend.read("/Tenant's/secret.md").file_data["content"] == "the offer is 900"
    assert [match["path"] for match in backend.glob("/secret.md", "/shortcut").matches] == [
        "/Notes/secret.md"
    ]


def test_the_model_is_told_what_was_not_read_or_is_a_guess(model, sync_session, backend, root):
    (root / "offer.eml").write_bytes(WITH_A_BROKEN_ATTACHMENT)
    (root / "old.txt").write_bytes(NOT_UNICODE)
    model.script = [
        ("read_file", {"file_path": "/offer.eml"}),
        ("read_file", {"file_path": "/old.txt"}),
        ("grep", {"pattern": "\u0141\u00f3d\u017a", "path": "/old.txt"}),
    ]
    agent = create_deep_agent("anthropic:claude-sonnet-5-6", backend=backend)
    agent.invoke({"messages": [{"role": "user", "content": "Go."}]})
    mail, old, searched = (text for text, _ in model.results())
    assert sync_session.read_file("offer.eml")["unread"] in mail
    assert "is a guess" in old
    assert "guess" in searched


def test_a_written_document_is_real_and_its_warnings_reach_the_model(backend, root):
    assert backend.write("/a.pdf", "# Advice").error is None
    assert "Comments were left out" in backend.write("/a.pdf", "# Advice <!-- aside -->").error
    assert (root / "a.pdf").read_bytes().startswith(b"%PDF-")
