import io
import os
import re
import zipfile

import pytest

from tests.support.api import snapshot
from tests.web.visitor import field, links, words

PICKED = ["drafts/a.txt", "drafts/inner"]


@pytest.fixture
def drafts(case):
    for path in ("drafts/a.txt", "drafts/inner/b.txt", "drafts/left.txt"):
        case.agent.write(path, path)
    return f"{case.url}?path=drafts"


def test_several_entries_are_copied_moved_and_deleted(me, case, drafts):
    me.does(drafts, "move", picked=PICKED, folder="research", copy="")
    assert "Moved 2 items to final." in words(me.does(drafts, "move", picked=PICKED, folder="final"))
    assert os.listdir(case.root / "drafts") == ["left.txt"]
    assert snapshot(case.root / "final") == snapshot(case.root / "research") != {}
    me.does(f"{case.url}?path=final", "delete-picked", picked=["final/a.txt", "final/inner"])
    assert os.listdir(case.root / "final") == []


def test_a_selection_downloads_as_a_zip_of_just_that(me, drafts):
    with zipfile.ZipFile(io.BytesIO(me.does(drafts, "zip", picked=PICKED).content)) as archive:
        files = sorted(archive.read(name) for name in archive.namelist() if not name.endswith("/"))
    assert files == [b"drafts/a.txt", b"drafts/inner/b.txt"]


def test_a_selection_is_done_whole_or_not_at_all(me, case, drafts):
    case.agent.write("final/inner/theirs.txt", "theirs")
    before, with_gone = snapshot(case.root), [*PICKED, "drafts/gone.txt"]
    for do, fields, said in [
        ("move", {"folder": "finl"}, "finl"),
        ("move", {"folder": "final"}, "exists already"),
        ("move", {"folder": "drafts/inner"}, "into itself"),
        ("move", {"folder": "drafts"}, "No other folder is chosen"),
        ("move", {"folder": "README.md"}, "README.md"),
        ("move", {"folder": "research", "picked": with_gone}, "gone.txt"),
        ("delete-picked", {"picked": with_gone}, "gone.txt"),
        ("zip", {"picked": with_gone}, "gone.txt"),
        ("zip", {"picked": []}, "Nothing is ticked"),
    ]:
        refused = me.post(drafts, do, **{"picked": PICKED, **fields})
        assert 400 <= refused.status_code < 500
        assert said in re.search('role="alert">(.*)', refused.text)[1]
        assert snapshot(case.root) == before


@pytest.mark.parametrize(
    "name", ["100%41.txt", "what?", "line\nbreak", "back\\slash", os.fsdecode(b"caf\xe9")]
)
def test_an_odd_name_is_selected_and_deleted(me, case, name):
    (case.root / "final" / name).touch()
    folder = me.get(case.url, path="final")
    me.does(str(folder.url), "delete-picked", picked=field(folder, "picked"))
    assert os.listdir(case.root / "final") == []


def test_the_folder_picker_reaches_every_folder_and_no_file(me, case):
    for number in range(230):
        (case.root / f"final/{number}").mkdir()
    (case.root / "final/a.txt").touch()
    first = me.get(f"{case.url}/folders", path="final")
    second = me.get(next(link for link in links(first) if "page=2" in link))
    assert re.findall(r'path=final/([^"]*)"', first.text + second.text) == list(map(str, range(230)))


def test_lookalike_names_stay_apart(me, case):
    names = ["a - b", "a \u2013 b"]
    for name in names:
        assert me.upload(case.url, "drafts", b"", name=f"{name}/").json()["created"]
        assert me.upload(case.url, "drafts", name.encode(), name=f"{name}.txt").json()["created"]
    drafts = f"{case.url}?path=drafts"
    picked = [f"drafts/{name}" for name in os.listdir(case.root / "drafts")]
    me.does(drafts, "move", picked=picked, folder="final", copy="")
    assert snapshot(case.root / "final") == snapshot(case.root / "drafts")
    me.does(drafts, "delete-picked", picked=["drafts/a - b.txt"])
    assert me.post(drafts, "delete-picked", picked=["drafts/a - b.txt"]).status_code == 404
    assert (case.root / "drafts/a \u2013 b.txt").exists()
