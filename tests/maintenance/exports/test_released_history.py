"""What earlier releases stored can be exported, and imported with the same files and history."""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support.api import Agent, Api, snapshot
from tests.support.exports import counterpart, export, history_of, imported

RELEASES = Path(__file__).parents[2] / "releases"


def versions_of(agent):
    return [(change["id"], change["path"], change["version"]) for change in history_of(agent)]


@pytest.mark.slow
@pytest.mark.sqlite
@pytest.mark.settings(history_days=365_000)
@pytest.mark.parametrize("name", ["0.1.0-history.tar.xz", "0.2.0-undos.tar.xz"])
def test_released_data_travels(name, env, tmp_path, request):
    with tarfile.open(RELEASES / name) as archive:
        archive.extraction_filter = lambda member, path: member  # our own archive
        archive.extractall(tmp_path / "released")
    (tmp_path / "released/data").rename(env["CARREL_DATA_DIR"])
    facts = json.loads((tmp_path / "released/facts.json").read_text())
    owner = Api(request.getfixturevalue("http"), facts["token"])
    original = Agent(owner, owner.ok("GET", "/v1/sessions")["items"][0])
    answer = imported(owner, export(original))
    twin = counterpart(owner, answer, original.id)
    assert not any("damaged" in note for note in answer["notes"])
    assert snapshot(twin.root) == snapshot(original.root)
    assert versions_of(twin) == versions_of(original)
