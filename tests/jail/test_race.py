"""Another process swaps a folder for a link to a canary, while every tool and raw route works in that folder."""

import collections
import io
import os
import subprocess
import sys
import zipfile

import pytest

from tests.support.api import snapshot

CALLS = int(os.environ.get("RACE_CALLS", "2000"))
SWAPPER = """
import os, shutil, sys, time
root, canary, spare = sys.argv[1:]
parent = os.getppid()
def attempt(step, *arguments):
    try:
        step(*arguments)
    except OSError:
        pass
while os.getppid() == parent:
    for place, target in ((root + "/d", canary), (root + "/d/same.txt", canary + "/same.txt")):
        attempt(os.rename, place, spare)
        attempt(os.symlink, target, place)
        os.sched_yield()
        attempt(os.unlink, place)
        attempt(os.rename, spare, place)
        if os.path.lexists(spare):  # a tool made the folder anew meanwhile
            attempt(shutil.rmtree, spare)
            attempt(os.unlink, spare)
        for _ in range(4):
            os.sched_yield()
"""


@pytest.mark.timeout(900)
@pytest.mark.slow
def test_a_link_planted_at_any_moment_never_exposes_the_canary(agent, tmp_path):
    canary = tmp_path / "outside"
    (canary / "sub").mkdir(parents=True)
    for name in ("same.txt", "sub/same.txt", "CANARY-name.txt"):
        (canary / name).write_text("text CANARY-content")
    before, times = snapshot(canary), [path.stat().st_ctime_ns for path in [canary, *canary.rglob("*")]]
    agent.write("d/same.txt", "text")

    def archive():
        response = agent.api.request("GET", f"{agent.workspace}/archive", params={"path": "d"})
        if response.is_success:
            with zipfile.ZipFile(io.BytesIO(response.content)) as zipped:
                assert not any(b"CANARY" in zipped.read(name) for name in zipped.namelist())
        return response

    calls = [
        lambda: agent.post("write_file", path="d/same.txt", content="text"),
        lambda: agent.post("read_file", path="d/same.txt"),
        lambda: agent.post("list_files", path="d"),
        lambda: agent.post("list_files", recursive=True),
        lambda: agent.post("search_files", pattern="text", path="d"),
        lambda: agent.post("search_files", pattern="text"),
        lambda: agent.post("edit_file", path="d/same.txt", old_text="text", new_text="text!"),
        lambda: agent.post("copy_file", source="d/same.txt", destination="copy.txt", overwrite=True),
        lambda: agent.post("read_file", path="copy.txt"),
        lambda: agent.post("create_directory", path="d/sub/made"),
        lambda: agent.post("move_file", source="d/same.txt", destination="d/sub/same.txt", overwrite=True),
        lambda: agent.post("restore_file", path="d/same.txt"),
        lambda: agent.post("file_history", path="d", limit=3),
        lambda: agent.raw("PUT", "d/same.txt", content=b"text"),
        lambda: agent.raw("GET", "d/same.txt"),
        lambda: agent.raw("HEAD", "d/same.txt"),
        lambda: agent.raw("GET", "d"),
        archive,
        lambda: agent.post("delete_file", path="d/sub", recursive=True),
        lambda: agent.raw("DELETE", "d/same.txt"),
    ]
    statuses = collections.Counter()
    swapper = subprocess.Popen([sys.executable, "-c", SWAPPER, agent.root, canary, tmp_path / "spare"])
    try:
        for number in range(CALLS):
            response = calls[number % len(calls)]()
            assert b"CANARY" not in response.content
            assert response.headers.get("content-length") != "19" or response.request.method != "HEAD"
            statuses[response.status_code] += 1
        assert swapper.poll() is None
    finally:
        swapper.kill()
        swapper.wait()
    assert snapshot(canary) == before
    assert [path.stat().st_ctime_ns for path in [canary, *canary.rglob("*")]] == times
    assert max(statuses) < 500
    assert min(statuses[200], statuses[403]) > 50, f"the race was not met from both sides: {statuses}"
    assert os.path.isdir(agent.root)
