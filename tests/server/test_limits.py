"""Input past each limit is refused by a real server that may not have more than 512 MB."""

import itertools
import json
import socket
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from tests.support.api import Api
from tests.support.server import CARREL, Server

MIB = 1 << 20
CAPPED = ["sh", "-c", 'ulimit -v 500000 && exec "$@"', "sh", *CARREL]  # in KiB

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory.")


@pytest.fixture(scope="module")
def server(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("capped")
    env = {"CARREL_DATA_DIR": str(folder), "CARREL_MAX_UPLOAD_BYTES": "600MiB"}
    if request.config.getoption("--postgres"):
        env["CARREL_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with Server(env, command=CAPPED) as server:
        server.token = (folder / "admin.token").read_text().strip()
        yield server


@pytest.fixture
def agent(server):
    with httpx.Client(base_url=server.url, timeout=60) as http:
        agent = Api(http, server.token).session()
        yield agent
        agent.write("after.txt", "It still serves.")
    assert psutil.Process(server.process.pid).memory_info().rss < 400 * MIB


def chunks(mebibytes):
    return itertools.repeat(b" " * MIB, mebibytes)


def refusal(response):
    return response.status_code, response.json()["code"]


def exchange(server, pieces):
    """Send until the server answers or hangs up, as curl does. Returns the answer and the bytes sent."""
    sent = 0
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        try:
            for piece in pieces:
                connection.sendall(piece)
                sent += len(piece)
        except ConnectionError:
            pass
        answer = b""
        while not answer.endswith(b"}") and (more := connection.recv(65536)):
            answer += more
    head, _, body = answer.partition(b"\r\n\r\n")
    return (int(head.split()[1]), json.loads(body)["code"]), sent


def test_a_declared_length_past_a_limit_is_refused_before_any_body_comes(server, agent):
    for line in (
        f"POST {agent.url}/tools/write_file",
        f"POST {agent.url}/messages",
        f"POST {agent.url}/mcp",
        f"PUT {agent.workspace}/files/huge.bin",
        "POST /v1/uploads?name=huge.bin",
    ):
        head = f"{line} HTTP/1.1\r\nHost: 127.0.0.1:{server.port}\r\nAuthorization: Bearer {server.token}\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {6 << 30}\r\n\r\n"
        assert exchange(server, [head.encode()])[0] == (413, "too_large"), line


@pytest.mark.parametrize("route", ["tools/write_file", "messages", "mcp"])
def test_json_in_chunks_with_no_length_is_refused_at_the_limit(agent, route):
    assert refusal(agent.api.request("POST", f"{agent.url}/{route}", content=chunks(520))) == (
        413,
        "too_large",
    )


def test_an_upload_in_chunks_streams_past_the_cap_and_is_refused_at_the_limit(agent):
    assert refusal(agent.raw("PUT", "huge.bin", content=chunks(601))) == (413, "too_large")
    assert [path.name for path in agent.root.iterdir()] == ["Notes"]


def test_64_callers_at_once_are_served(agent):
    with ThreadPoolExecutor(64) as pool:
        written = list(pool.map(lambda number: agent.write(f"{number}.txt", "text"), range(64)))
    assert len(written) == len(list(agent.root.glob("*.txt"))) == 64


def test_many_bodies_at_once_are_each_refused(agent):
    def post(_):
        return refusal(agent.api.request("POST", f"{agent.url}/tools/write_file", content=chunks(17)))

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(post, range(8))) == {(413, "too_large")}


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(lambda: b"[" * 65 + b"]" * 65, id="just too deep"),
        pytest.param(lambda: b"[" * (16 * MIB), id="never closed"),
        pytest.param(lambda: b'{"a":' * MIB + b"1" + b"}" * MIB, id="a million deep"),
        pytest.param(lambda: b'{"path":[' + b"[]," * (5 * MIB) + b"[]]}", id="millions of lists"),
        pytest.param(lambda: b'{"path":[' + b"{}," * (5 * MIB) + b"{}]}", id="millions of objects"),
        pytest.param(
            lambda: b"{" + b",".join(b'"%d":0' % key for key in range(MIB)) + b"}", id="a million names"
        ),
    ],
)
@pytest.mark.parametrize("route", ["tools/read_file", "messages"])
def test_json_that_would_swell_in_memory_is_refused(agent, route, body):
    assert agent.api.request("POST", f"{agent.url}/{route}", content=body()).status_code in (413, 422)


def test_a_body_just_within_the_limit_is_taken(agent):
    assert agent.write("large.txt", "x" * (16 * MIB - 100))["size"] == 16 * MIB - 100


@pytest.mark.parametrize("start", [b"GET /", b"GET / HTTP/1.1\r\nCookie: "])
def test_a_head_with_no_end_is_cut_off(server, agent, start):
    answer, sent = exchange(server, itertools.chain([start], itertools.repeat(b"x" * MIB, 600)))
    assert answer == (413, "too_large")
    assert sent < 50 * MIB


def test_what_is_not_http_gets_a_problem(server):
    assert exchange(server, [b"GET /a b c\r\n\r\n"])[0] == (400, "invalid_argument")


def test_long_paths_and_patterns_are_refused(agent):
    for path in ("a" * 4097, "a/" * 65 + "b", "a/" * (4 * MIB)):
        assert agent.refused("write_file", path=path, content="")["code"] == "invalid_path"
    assert refusal(agent.raw("GET", "é" * 4000)) == (400, "invalid_path")
    for pattern in ("a" * 4097, "(a|b)" * MIB):
        assert agent.post("search_files", pattern=pattern).status_code in (413, 422)
        assert agent.post("list_files", pattern=pattern).status_code in (413, 422)


@pytest.mark.slow
def test_a_file_larger_than_memory_is_read_and_searched_in_part_and_not_edited(agent):
    with open(agent.root / "huge.txt", "wb") as file:
        file.write(b"needle " * (2 * MIB))
        file.truncate(1 << 30)
    assert agent.call("read_file", path="huge.txt")["truncated"]
    assert agent.post("search_files", pattern=r"n\w+dle", limit=1).status_code == 200
    assert refusal(agent.post("edit_file", path="huge.txt", old_text="a", new_text="b")) == (413, "too_large")


def test_a_document_that_unpacks_past_the_limit_is_refused(agent):
    with (
        zipfile.ZipFile(agent.root / "swollen.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as docx,
        docx.open("word/document.xml", "w") as part,
    ):
        part.writelines(chunks(201))
    assert refusal(agent.post("read_file", path="swollen.docx")) == (413, "too_large")
