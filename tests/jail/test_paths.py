import logging
import os
import random
import unicodedata

import pytest

from carrel.errors import CarrelError
from carrel.jail import Jail, check_new_name
from carrel.jail.names import usable_name
from carrel.settings import Settings

EVERY_TOOL = [
    ("list_files", lambda path: {"path": path}),
    ("read_file", lambda path: {"path": path}),
    ("write_file", lambda path: {"path": path, "content": "x"}),
    ("edit_file", lambda path: {"path": path, "old_text": "secret", "new_text": "x"}),
    ("delete_file", lambda path: {"path": path, "recursive": True}),
    ("move_file", lambda path: {"source": path, "destination": "got"}),
    ("move_file", lambda path: {"source": "mine.txt", "destination": path, "overwrite": True}),
    ("copy_file", lambda path: {"source": path, "destination": "got"}),
    ("copy_file", lambda path: {"source": "mine.txt", "destination": path, "overwrite": True}),
    ("create_directory", lambda path: {"path": path}),
    ("search_files", lambda path: {"pattern": "secret", "path": path}),
    ("file_history", lambda path: {"path": path}),
    ("restore_file", lambda path: {"path": path}),
]


def test_no_spelling_and_no_link_leads_any_tool_out(agent, caplog):
    sibling = agent.root.with_name(agent.root.name + "-2")
    sibling.mkdir()
    (sibling / "s.txt").write_text("secret")
    agent.write("mine.txt", "mine")
    (agent.root / "absolute").symlink_to(sibling)
    (agent.root / "relative").symlink_to(f"../{sibling.name}")
    (agent.root / "Notes/chain").symlink_to("../relative")
    (agent.root / sibling.parts[1]).mkdir()  # the first name of the server's own paths
    paths = [
        f"../{sibling.name}/s.txt",
        f"Notes/../../{sibling.name}/s.txt",
        f"..\\{sibling.name}\\s.txt",
        f"{sibling}/s.txt",
        f"{agent.root}/../{sibling.name}/s.txt",
        *("/elsewhere/s.txt", "/../s.txt", "C:\\s.txt", "c:/s.txt", "\\\\host\\share\\s.txt", "~/s.txt"),
        *("absolute/s.txt", "relative/s.txt", "Notes/chain/s.txt"),
    ]
    for path in paths:
        for tool, arguments in EVERY_TOOL:
            assert agent.refused(tool, **arguments(path))["code"] == "outside_workspace", (tool, path)
    assert os.listdir(sibling) == ["s.txt"]
    assert (sibling / "s.txt").read_text() == "secret"
    assert any(record.levelno == logging.WARNING for record in caplog.records)


def test_the_hint_for_an_absolute_path_is_its_relative_spelling(agent):
    assert "'out/report.txt'" in agent.refused("write_file", path="/out/report.txt", content="x")["hint"]


def test_spellings_that_stay_inside_name_the_same_file(agent):
    agent.write("Notes/a.txt", "here")
    for path in (
        "/Notes/a.txt",
        "./Notes//a.txt",
        "Notes\\a.txt",
        "x/../Notes/a.txt",
        "notes/a.txt",
        f"{agent.root}/Notes/a.txt",
    ):
        assert agent.call("read_file", path=path)["path"] == "Notes/a.txt"
    assert [entry["path"] for entry in agent.call("list_files", path="/")["entries"]] == ["Notes"]


def test_a_real_lower_case_notes_folder_is_itself(agent):
    (agent.root / "notes").mkdir()
    assert agent.write("notes/a.md", "plain")["path"] == "notes/a.md"
    assert (agent.root / "notes/a.md").read_text() == "plain"


def test_a_link_is_followed_while_it_stays_inside(agent):
    agent.write("a/b/real.txt", "one")
    (agent.root / "a/b/up").symlink_to("..")
    (agent.root / "a/absolute").symlink_to(agent.root / "a/b/real.txt")
    (agent.root / "a/root").symlink_to(agent.root)
    assert (
        agent.read("a/b/up/b/real.txt")
        == agent.read("a/absolute")
        == agent.read("a/root/a/b/real.txt")
        == "one"
    )
    assert [entry["path"] for entry in agent.call("list_files", path="a/b/up")["entries"]] == [
        "a/absolute",
        "a/b",
        "a/root",
    ]
    assert agent.write("a/absolute", "two")["path"] == "a/b/real.txt"
    assert (agent.root / "a/absolute").is_symlink()


def test_a_loop_of_links_is_an_error(agent):
    (agent.root / "loop").symlink_to("loop")
    assert agent.refused("read_file", path="loop")["code"] == "invalid_path"


def test_deletes_and_copies_take_a_link_and_not_its_target(agent, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/s.txt").write_text("secret")
    (agent.root / "a").mkdir()
    (agent.root / "a/out").symlink_to(tmp_path / "outside")
    agent.call("copy_file", source="a", destination="b")
    assert (agent.root / "b/out").is_symlink()
    agent.call("delete_file", path="a", recursive=True)
    agent.call("delete_file", path="b/out")
    assert (tmp_path / "outside/s.txt").read_text() == "secret"


def test_a_fifo_is_listed_but_never_opened(agent):
    os.mkfifo(agent.root / "pipe")
    assert agent.call("list_files", path="pipe")["entries"][0]["type"] == "other"
    assert agent.refused("read_file", path="pipe")["code"] == "binary_file"
    assert agent.refused("write_file", path="pipe", content="x")["code"] == "binary_file"
    assert agent.refused("copy_file", source="pipe", destination="copy")["code"] == "binary_file"
    assert agent.raw("GET", "pipe").status_code == 415
    agent.call("delete_file", path="pipe")


def test_a_name_that_is_not_portable_is_refused_with_one_that_is(agent):
    for name in (
        "CON",
        "nul.txt",
        "a:b.txt",
        "what?.md",
        "end.",
        "end ",
        "a\nb",
        "é" * 200 + ".txt",
        ".carrel-tmp-x",
    ):
        problem = agent.refused("write_file", path=f"new/{name}", content="x")
        assert problem["code"] == "invalid_path", name
        assert repr(usable_name(name)) in problem["hint"]
        agent.write(usable_name(name), "x")


def test_an_odd_name_that_exists_stays_usable(agent):
    for name in ("CON", "a:b.txt", "end.", "back\\slash", "line\nbreak", os.fsdecode(b"caf\xe9.txt")):
        (agent.root / name).write_text("one")
        assert name in [entry["path"] for entry in agent.call("list_files")["entries"]]
        agent.call("edit_file", path=name, old_text="one", new_text="two")
        assert agent.raw("GET", name).text == "two"
        assert agent.call("file_history", path=name)["changes"][0]["path"] == name
        agent.call("delete_file", path=name)
        agent.call("restore_file", path=name)
        assert (agent.root / name).read_text() == "two"


def test_ordinary_names_work_through_tools_and_raw_routes_alike(agent):
    for name in ("a..b.txt", "100%.txt", "a%2Fb.txt", "#1 [draft].md", "-rf", "~$lock.docx", "計画.txt"):
        agent.write(name, "tool")
        assert agent.raw("GET", name).text == "tool"
        agent.raw("PUT", name, content=b"raw")
        assert agent.read(name) == (agent.root / name).read_text() == "raw"


@pytest.mark.parametrize(
    ("on_disk", "typed"),
    [
        ("Screenshot 2026-03-01 at 9.15.00\u202fAM.png", "Screenshot 2026-03-01 at 9.15.00 AM.png"),
        (unicodedata.normalize("NFD", "résumé.txt"), "résumé.txt"),
    ],
)
def test_a_name_that_only_looks_the_same_is_that_file_for_every_tool(agent, on_disk, typed):
    (agent.root / on_disk).write_text("one")
    assert agent.read(typed) == agent.raw("GET", typed).text == "one"
    assert agent.write(typed, "two")["created"] is False
    assert agent.call("edit_file", path=typed, old_text="two", new_text="three")["path"] == on_disk
    assert agent.call("search_files", pattern="three", path=typed)["matches"][0]["path"] == on_disk
    assert agent.call("copy_file", source=typed, destination="copy")["source"] == on_disk
    agent.call("delete_file", path=typed)
    assert agent.call("restore_file", path=typed)["path"] == on_disk
    agent.call("move_file", source=on_disk, destination=typed)
    assert sorted(os.listdir(agent.root)) == sorted(["Notes", "copy", typed])


def test_near_names_are_offered(agent):
    agent.write("Drafts/Brief.txt", "x")
    assert "'Drafts/Brief.txt'" in agent.refused("read_file", path="drafts/Brief.txt")["hint"]
    assert "'Drafts/Brief.txt'" in agent.refused("read_file", path="Drafts/Breif.txt")["hint"]


def test_paths_past_a_limit_or_with_impossible_characters_are_invalid(agent):
    for path in ("a/" * 64 + "b", "x" * 5000, "a\0b", "\ud800"):
        assert agent.refused("write_file", path=path, content="x")["code"] == "invalid_path"
    agent.write("a/" * 63 + "b", "x")
    agent.call("create_directory", path="deeper")
    assert agent.refused("move_file", source="a", destination="deeper/a")["code"] == "invalid_path"


def test_a_missing_workspace_folder_is_an_error_and_is_not_remade(agent):
    agent.root.rename(agent.root.with_name("away"))
    assert agent.refused("write_file", path="a.txt", content="x")["code"] == "unavailable"
    assert not agent.root.exists()


def test_random_paths_resolve_inside_or_are_refused_and_leak_no_descriptor(tmp_path):
    root = tmp_path / "data/workspaces/w"
    (root / "a/b").mkdir(parents=True)
    (root / "f").touch()
    for link, target in {
        "in": "a/b",
        "a/up": "..",
        "out": "..",
        "a/b/abs": root / "a",
        "gone": "no/../..",
    }.items():
        (root / link).symlink_to(target)
    pieces = [
        "a",
        "b",
        "f",
        "in",
        "up",
        "out",
        "abs",
        "gone",
        ".",
        "..",
        "",
        "~",
        "C:",
        "\0",
        "\ud800",
        "é",
        " ",
        str(root),
    ]
    chance, resolved = random.Random(1), 0
    with Jail(str(root), Settings(data_dir=tmp_path)) as jail:
        open_before = len(os.listdir("/dev/fd"))
        for _ in range(5000):
            path = "".join(
                piece + chance.choice("///\\") for piece in chance.choices(pieces, k=chance.randint(1, 5))
            )
            try:
                with jail.locate(path[:-1]) as location:
                    assert (root / location.path).resolve() == root / location.path
                    assert location.kind is None or os.path.samestat(
                        location.lstat(), (root / location.path).stat()
                    )
                    resolved += 1
            except CarrelError:
                continue
        assert len(os.listdir("/dev/fd")) <= open_before  # what earlier tests left may close meanwhile
    assert resolved > 500


def test_the_usable_name_for_any_text_is_accepted():
    chance = random.Random(2)
    pieces = [
        "CON",
        "nul",
        ".",
        "..",
        " ",
        "a",
        "é" * 130,
        "/",
        "\\",
        ":",
        "\0",
        "\n",
        "\udc80",
        ".txt",
        ".carrel-tmp-",
    ]
    for _ in range(2000):
        check_new_name(usable_name("".join(chance.choices(pieces, k=chance.randint(0, 5)))))


def test_links_that_take_too_many_steps_are_refused_and_long_honest_ones_are_followed(agent):
    deep = "/".join("d" * 60)
    agent.write("top.txt", "top")
    agent.call("create_directory", path=deep)
    (agent.root / deep / "up").symlink_to("../" * 60 + "top.txt")
    (agent.root / deep / "maze").symlink_to("../d/" * 700 + "up")
    assert agent.read(f"{deep}/up") == "top"
    assert agent.refused("read_file", path=f"{deep}/maze")["code"] == "invalid_path"
