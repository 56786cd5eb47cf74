"""What the log holds, and what it never does."""

import json
import logging
import os

import pytest
from starlette.testclient import TestClient

from carrel.server.application import assemble
from carrel.server.logs import Log
from tests.support.api import Api

SECRET = "privileged and confidential"


@pytest.fixture
def log(tmp_path):
    with open(tmp_path / "log", "w") as file:
        log = Log("info", file.fileno())
        logging.root.addHandler(log)
        yield log
        logging.root.removeHandler(log)
        log.close()


@pytest.fixture
def lines(log, tmp_path):
    def read():
        log.close()
        return [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]

    return read


@pytest.fixture
def http(store, log):
    with TestClient(assemble(store, log), raise_server_exceptions=False) as client:
        yield client


def test_a_request_and_its_warning_share_the_id_that_the_caller_got(agent, http, lines):
    answer = agent.post("read_file", path="../other")
    http.get("/readyz")
    written = lines()
    warning, request = (line for line in written if line["request_id"] == answer.headers["x-request-id"])
    assert (warning["level"], warning["message"].partition(":")[0]) == ("warning", "outside_workspace")
    assert (request["method"], request["path"]) == ("POST", f"{agent.url}/tools/read_file")
    assert (request["status"], request["code"]) == (403, "outside_workspace")
    assert written[-1] == request, "a probe that passed is not worth a line"


def test_no_token_query_or_content_is_logged(agent, owner, http, lines):
    agent.write("a.txt", SECRET)
    agent.read("a.txt")
    agent.post("edit_file", path="a.txt", old_text=SECRET + "?", new_text="")
    owner.request("GET", "/v1/cases", params={"q": SECRET})
    Api(http, None).request("GET", f"/v1/{owner.token}", headers={"X-Request-Id": owner.token})
    logging.getLogger("some.library").warning("cannot parse %r", SECRET)
    written = json.dumps(lines())
    assert written.count("carrel_[hidden]") == 2
    assert "some.library" in written
    assert owner.token not in written
    assert "confidential" not in written


def test_a_crash_is_logged_by_place_and_kind_and_its_answer_has_an_id(http, lines):
    def crash():
        raise ValueError(SECRET)

    http.app.add_api_route("/crash/on/purpose", crash)
    http.app.router.routes.insert(0, http.app.router.routes.pop())
    answer = http.get("/crash/on/purpose")
    try:
        crash()
    except ValueError:
        logging.getLogger("uvicorn.error").exception("Exception in ASGI application")
    request, failure = lines()
    assert (request["level"], request["code"]) == ("error", "internal_error")
    assert request["request_id"] == answer.headers["x-request-id"]
    assert failure["traceback"][-2].endswith(" in crash")
    assert failure["traceback"][-1] == "ValueError"
    assert SECRET not in json.dumps(failure)


def test_a_log_that_nobody_reads_holds_nothing_up_and_says_what_it_dropped():
    source, sink = os.pipe()
    log = Log("info", sink)
    for number in range(100_000):
        log.put(logging.INFO, "line", {"number": number})
    kept = dropped = 0
    with open(source) as pipe:
        while kept + dropped < 100_000:
            line = json.loads(pipe.readline())
            kept, dropped = kept + ("number" in line), dropped + line.get("lines", 0)
    log.close()
    os.close(sink)
    assert dropped > 0
    assert kept + dropped == 100_000
