"""What arrives through Carrel outlasts another program's overwriting it."""

import os

import pytest

from carrel.history import pruner
from tests.support.history import checkpoint, roll_back, stored_bytes

KIB = 1 << 10
MIB = 1 << 20


def put(agent, data):
    agent.raw("PUT", "f", content=data)
    return agent


def streamed(agent, data):
    agent.raw("PUT", "f", content=iter([data]))
    return agent


def over_another(agent, data):
    agent.write("f", "earlier")
    return streamed(agent, data)


def written(agent, data):
    agent.write("f", data.decode())
    return agent


def copied(agent, data):
    (agent.root / "source").write_bytes(data)
    agent.call("copy_file", source="source", destination="f")
    (agent.root / "source").unlink()
    return agent


def staged(agent, data):
    upload = agent.api.ok("POST", "/v1/uploads?name=f", content=data)
    return agent.api.session(default_files=[upload["id"]])


def is_kept(agent, path, version):
    (agent.root / path).write_bytes(b"overwritten")
    return agent.raw("HEAD", path, params={"version": version}).is_success


@pytest.mark.parametrize("size", [300 * KIB, 9 * MIB])
@pytest.mark.parametrize("arrive", [put, streamed, over_another, written, copied, staged])
def test_a_file_that_another_program_overwrites_at_once_can_be_restored(agent, arrive, size):
    data = os.urandom(size // 2).hex().encode()
    agent = arrive(agent, data)
    with open(agent.root / "f", "r+b") as file:
        file.write(b"overwritten in place")
    agent.call("restore_file", path="f")
    assert (agent.root / "f").read_bytes() == data


@pytest.mark.slow
def test_so_can_one_of_the_stated_size(agent):
    data = os.urandom(MIB) * 128
    put(agent, data)
    (agent.root / "f").write_bytes(b"overwritten")
    agent.call("restore_file", path="f")
    assert (agent.root / "f").read_bytes() == data


@pytest.mark.parametrize("keep", ["delete", "checkpoint"])
def test_carrel_does_not_rely_on_a_spare_copy_that_a_power_cut_may_have_spoilt(agent, store, carrel, keep):
    data = os.urandom(2 * MIB)
    put(agent, data)
    (spare,) = store.data.history.glob("*/pack-*")
    spare.write_bytes(bytes(len(data)))
    if keep == "delete":
        agent.call("delete_file", path="f")
        agent.call("restore_file", path="f")
    else:
        mark = checkpoint(agent)
        (agent.root / "f").unlink()
        roll_back(agent, mark)
    assert (agent.root / "f").read_bytes() == data
    assert stored_bytes(store) < 2.1 * MIB
    assert carrel("doctor").returncode == 0


@pytest.mark.settings(history_bytes=int(4.5 * MIB))
def test_pruning_drops_spare_copies_before_any_other_version_and_the_oldest_first(agent, workspace):
    replaced = agent.raw("PUT", "old", content=os.urandom(2 * MIB)).json()["version"]
    agent.write("old", "replaced by Carrel")
    uploads = {name: agent.raw("PUT", name, content=os.urandom(2 * MIB)).json()["version"] for name in "abc"}
    pruner.prune(workspace)
    assert [is_kept(agent, name, version) for name, version in uploads.items()] == [False, False, True]
    assert is_kept(agent, "old", replaced)


def test_the_doctor_forgets_a_spare_copy_that_a_power_cut_has_cut_short(agent, store, carrel):
    data = os.urandom(MIB)
    version = agent.raw("PUT", "f", content=data).json()["version"]
    (spare,) = store.data.history.glob("*/pack-*")
    os.truncate(spare, 4 * KIB)
    assert carrel("doctor").returncode == 1
    assert carrel("doctor", "--fix").returncode == 0
    assert agent.raw("GET", "f", params={"version": version}).content == data
    agent.call("restore_file", path="copy", version=version)
    assert (agent.root / "copy").read_bytes() == data
    assert carrel("doctor").returncode == 0
