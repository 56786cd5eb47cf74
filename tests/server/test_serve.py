"""`carrel serve`: its first run, its port, and how it stops."""

import re
import signal
import socket
import stat
import subprocess
import threading
import time

import httpx
import psutil
import pytest

from tests.support.api import Api
from tests.support.server import Server, wait_until


def admin_of(http, store):
    return Api(http, store.data.admin_token.read_text().strip())


def test_the_first_run_prints_a_link_and_a_call_that_work_and_a_busy_port_does_not_use_it_up(
    env, store, carrel
):
    with socket.create_server(("127.0.0.1", 0)) as other:
        refused = carrel("serve", "--port", other.getsockname()[1])
    assert refused.returncode == 1
    assert "already in use" in refused.stderr
    assert "--port" in refused.stderr
    assert not store.data.admin_token.exists()

    with Server(env) as server:
        printed = server.output()
        assert stat.S_IMODE(store.data.admin_token.stat().st_mode) == 0o600
        assert store.data.admin_token.read_text().strip() not in printed
        link = re.search(r"http://\S+code=\S+", printed)[0]
        assert httpx.get(link, timeout=60).cookies
        assert not httpx.get(link, timeout=60).cookies
        commands = "\n".join(re.findall(r"^  ((?:export|curl) .*)", printed, re.MULTILINE))
        assert '"name":"First"' in subprocess.check_output(["sh", "-c", commands], text=True)
        server.stop()
        assert server.process.returncode == 0
        assert server.output().count(link.partition("code=")[2]) == 1, (
            "the link's use was logged with its code"
        )


def test_an_address_that_is_not_valid_is_a_clear_error(carrel):
    refused = carrel("serve", "--host", "::1::", "--port", 0)
    assert refused.returncode == 1
    assert "--host must be" in refused.stderr


@pytest.mark.parametrize(("workers", "how"), [(1, signal.SIGINT), (2, signal.SIGTERM)])
@pytest.mark.slow
def test_a_stop_ends_event_streams_and_lets_an_upload_finish(env, store, workers, how):
    with Server(env, workers=workers) as server, httpx.Client(base_url=server.url, timeout=30) as http:
        admin = admin_of(http, store)
        agent, ended = admin.session(), threading.Event()
        headers = {"Authorization": f"Bearer {admin.token}"}

        with http.stream("GET", f"{agent.workspace}/events", headers=headers) as events:

            def body():
                yield b"before, "
                wait_until(lambda: list(agent.root.glob(".carrel-tmp-*")))
                server.process.send_signal(how)
                events.read()  # raises if the stream is cut off instead of ended
                ended.set()
                time.sleep(0.3)
                yield b"and after"

            assert agent.raw("PUT", "late.txt", content=body()).status_code == 201

        assert ended.is_set()
        assert server.process.wait(10) == 0
        assert (agent.root / "late.txt").read_text() == "before, and after"
        assert '"method":"PUT"' in server.output(), "the last lines of the log were lost"
        assert '"level":"error"' not in server.output()


@pytest.mark.slow
def test_workers_share_metrics_and_the_rate_limit_and_end_with_their_parent(env, store, token_of):
    with Server({**env, "CARREL_RATE_LIMIT": "30"}, workers=2) as server:
        children = psutil.Process(server.process.pid).children()
        workers = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        assert len(workers) == 2
        headers, statuses = {"Authorization": f"Bearer {token_of('owner')}"}, []
        for worker in workers:  # with one of them paused, the other must answer
            worker.suspend()
            try:
                for _ in range(20):
                    statuses.append(
                        httpx.get(f"{server.url}/v1/cases", headers=headers, timeout=30).status_code
                    )
            finally:
                worker.resume()
        assert statuses == [200] * 30 + [429] * 10

        scraper = {"Authorization": f"Bearer {token_of('admin')}"}
        counted = 'carrel_requests_total{method="GET",route="/v1/cases",status="200"} 30.0'
        assert counted in httpx.get(f"{server.url}/metrics", headers=scraper, timeout=60).text

        server.process.kill()
        wait_until(lambda: not any(each.is_running() and each.status() != "zombie" for each in workers), 20)
