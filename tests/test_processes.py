"""The pool of child processes, with real children."""

import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from carrel import queues
from carrel.processes import NO_TELEMETRY, ChildLostError, ProcessMessage, ProcessPool
from tests.support.files import children
from tests.support.server import wait_until

CHILD = "tests.sample_child"
SECONDS = 60


@pytest.fixture
def make_pool():
    pools = []

    def make(**options):
        pools.append(ProcessPool(CHILD, "a sample child", **{"niceness": 0, "idle_seconds": 600} | options))
        return pools[-1]

    yield make
    for pool in pools:
        pool.retire_idle(everyone=True)
    assert children(CHILD) == []


@pytest.fixture
def pool(make_pool):
    return make_pool()


def describe(pool, **options):
    return pool.run(ProcessMessage("describe"), SECONDS, **options).body


def pid_of(pool, **options):
    return describe(pool, **options)["pid"]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_job_carries_open_files_and_bytes_and_the_child_keeps_none(pool, tmp_path):
    child = psutil.Process(pid_of(pool))
    open_before = child.num_fds()
    payloads = [random.Random(0).randbytes(3_000_000), b"", b"\0"]
    (tmp_path / "a").write_bytes(b"content")
    with open(tmp_path / "a") as file:
        (tmp_path / "a").unlink()
        answer = pool.run(ProcessMessage("echo", [file.fileno()], payloads), SECONDS)
    assert answer.payloads == [*payloads, b"content"]
    assert child.num_fds() == open_before


def test_a_child_is_used_again_until_it_has_been_idle_too_long(make_pool):
    patient = make_pool()
    assert pid_of(patient) == pid_of(patient)

    ended = threading.Event()
    hasty = make_pool(idle_seconds=0.05, on_end=ended.set)
    for _ in range(2):
        pid = pid_of(hasty)
        assert ended.wait(SECONDS)
        wait_until(lambda pid=pid: not psutil.pid_exists(pid))
        ended.clear()


def test_a_child_that_is_lent_out_is_not_retired(make_pool):
    pool = make_pool(idle_seconds=0.05)
    pid_of(pool)
    with pool.lend(SECONDS) as child:
        threading.Event().wait(0.2)
        pool.retire_idle(everyone=True)
        assert child.ask(ProcessMessage("describe")).body["pid"] == child.pid


def test_without_idle_time_each_job_has_a_new_child(make_pool):
    assert not psutil.pid_exists(pid_of(make_pool(idle_seconds=0)))


def test_a_child_gives_way_and_gets_only_the_variables_that_it_needs(make_pool, monkeypatch):
    monkeypatch.setenv("CARREL_DATABASE_URL", "secret")
    monkeypatch.setenv("sample_wanted", "yes")
    for name in NO_TELEMETRY:
        monkeypatch.delenv(name, raising=False)
    seen = describe(make_pool(niceness=3, environment={"GIVEN": "1"}, inherited_variables=("SAMPLE_",)))
    assert seen["niceness"] == min(os.nice(0) + 3, 19)
    assert "CARREL_DATABASE_URL" not in seen["environment"]
    assert seen["environment"].items() >= {"GIVEN": "1", "sample_wanted": "yes", **NO_TELEMETRY}.items()


@pytest.mark.parametrize(
    ("job", "seconds", "error"),
    [
        ("crash", SECONDS, ChildLostError),
        ("fail", SECONDS, ChildLostError),
        ("babble", SECONDS, ChildLostError),
        ("hang", 0.1, TimeoutError),
    ],
)
def test_a_child_that_fails_costs_only_its_own_job(pool, job, seconds, error):
    with pool.lend(SECONDS) as bystander:
        failing = pid_of(pool)
        with pytest.raises(error):
            pool.run(ProcessMessage(job), seconds)
        assert not psutil.pid_exists(failing)
        assert bystander.ask(ProcessMessage("echo")).body == "echo"


def test_a_child_that_does_not_start_is_not_blamed_on_the_job(make_pool):
    pool = make_pool(environment={"FAIL_TO_START": "1"}, most_at_once=1)
    for _ in range(2):  # the first gives its turn back
        with pytest.raises(ChildProcessError, match="a sample child did not start"):
            pid_of(pool, wait_seconds=0)


def test_a_child_that_died_while_idle_is_replaced(pool):
    first = pid_of(pool)
    psutil.Process(first).kill()
    wait_until(lambda: is_gone(first))
    second = pid_of(pool)
    psutil.Process(second).kill()
    assert pid_of(pool, retry=True) not in (first, second)


def test_a_job_that_kills_each_child_is_retried_only_once(make_pool):
    ends = []
    pool = make_pool(on_end=lambda: ends.append(1))
    pid_of(pool)
    with pytest.raises(ChildLostError):
        pool.run(ProcessMessage("crash"), SECONDS, retry=True)
    assert len(ends) == 2


def test_a_lent_child_can_call_back_many_times_in_one_job(pool):
    with pool.lend(SECONDS) as child:
        message = child.ask(ProcessMessage("add_up"))
        for number in [*range(100), None]:
            assert message.body == "next"
            message = child.ask(ProcessMessage(number))
    assert message.body == sum(range(100))
    assert pid_of(pool) == child.pid


def test_the_time_limit_covers_the_whole_conversation(pool):
    def listen():
        with pool.lend(0.2) as child:
            child.send(ProcessMessage("chatter"))
            while True:
                child.receive()

    with pytest.raises(TimeoutError):
        listen()


def test_a_borrower_that_fails_leaves_no_child_in_mid_conversation(pool):
    def give_up():
        with pool.lend(SECONDS) as child:
            child.ask(ProcessMessage("add_up"))
            raise KeyError

    with pytest.raises(KeyError):
        give_up()
    assert children(CHILD) == []


def test_a_child_cannot_hand_the_server_a_file(pool):
    pid_of(pool)
    open_before = psutil.Process().num_fds()
    assert not pool.run(ProcessMessage("send_a_file"), SECONDS).files
    assert psutil.Process().num_fds() <= open_before


def test_one_owner_cannot_take_every_child(make_pool):
    pool = make_pool(most_at_once=2, most_for_one_owner=1)
    with ThreadPoolExecutor(1) as threads:
        with pool.lend(SECONDS, owners=["ann"]):
            with pytest.raises(queues.BusyError):
                pid_of(pool, owners=["ann"], wait_seconds=0)
            waiting = threads.submit(pid_of, pool, owners=["ann"])
            with pool.lend(SECONDS, owners=["bob"], wait_seconds=0), pytest.raises(queues.BusyError):
                pid_of(pool, owners=["eve"], wait_seconds=0)
            assert not waiting.done()
        assert waiting.result(SECONDS)
    assert len(children(CHILD)) == 2


def test_several_children_come_in_the_same_order_each_time(pool):
    orders = []
    for _ in range(3):
        with pool.lend_several(3, SECONDS) as lent:
            orders.append([child.pid for child in lent])
    assert len(set(orders[0])) == 3
    assert orders[0] == orders[1] == orders[2]


@pytest.mark.skipif(sys.platform != "linux", reason="macOS does not limit address space")
def test_a_child_can_limit_its_memory(pool):
    assert pool.run(ProcessMessage("allocate"), SECONDS).body == "refused"


def test_a_child_ends_when_its_parent_does():
    script = (
        "import os; from carrel.processes import ProcessMessage, ProcessPool\n"
        f"pool = ProcessPool({CHILD!r}, 'a child', niceness=0, idle_seconds=600)\n"
        "print(pool.run(ProcessMessage('describe'), 60).body['pid'], flush=True); os._exit(0)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))}
    pid = int(subprocess.check_output([sys.executable, "-c", script], env=environment))
    wait_until(lambda: is_gone(pid))
