import io
import os
import random
import zipfile

import pytest

from tests.support.api import snapshot

LARGE = random.Random(0).randbytes(9 << 20)


@pytest.mark.parametrize("content", [b"", b"\0\xff\r\n", LARGE], ids=["empty", "small", "large"])
def test_bytes_come_back_exactly(agent, content):
    assert agent.raw("PUT", "a/b.bin", content=content).status_code == 201
    put = agent.raw("PUT", "a/b.bin", content=iter([content[:2], content[2:]]))
    got, head = agent.raw("GET", "a/b.bin"), agent.raw("HEAD", "a/b.bin")
    assert (put.status_code, got.content, head.content) == (200, content, b"")
    assert got.headers["etag"] == head.headers["etag"] == put.headers["etag"] == f'"{put.json()["version"]}"'
    assert head.headers["content-length"] == str(len(content))
    assert [entry["path"] for entry in agent.raw("GET", "a").json()["entries"]] == ["a/b.bin"]


@pytest.mark.parametrize("content", [b"0123456789", LARGE], ids=["small", "large"])
def test_ranges(agent, content):
    etag, size = agent.raw("PUT", "a", content=content).headers["etag"], len(content)
    for asked, (start, end) in {
        "2-4": (2, 5),
        "7-": (7, size),
        "-3": (size - 3, size),
        "8-99999999": (8, size),
    }.items():
        response = agent.raw("GET", "a", headers={"Range": f"bytes={asked}", "If-Range": etag})
        assert (response.status_code, response.content) == (206, content[start:end])
        assert response.headers["content-range"] == f"bytes {start}-{end - 1}/{size}"
    assert (
        agent.raw("GET", "a", headers={"Range": f"bytes={size}-"}).headers["content-range"]
        == f"bytes */{size}"
    )
    for ignored in (
        {"Range": "bytes=5-2"},
        {"Range": "lines=1"},
        {"Range": "bytes=1-2", "If-Range": '"old"'},
    ):
        assert agent.raw("HEAD", "a", headers=ignored).status_code == 200


def test_conditions(agent):
    etag = agent.raw("PUT", "a", content=b"one", headers={"If-None-Match": "*"}).headers["etag"]
    assert agent.raw("GET", "a", headers={"If-None-Match": f'"x", W/{etag}'}).status_code == 304
    for method, path, headers in [
        ("PUT", "a", {"If-None-Match": "*"}),
        ("PUT", "a", {"If-Match": '"stale"'}),
        ("PUT", "a", {"If-Match": f"W/{etag}"}),
        ("PUT", "new", {"If-Match": "*"}),
        ("DELETE", "a", {"If-Match": '"stale"'}),
        ("GET", "a", {"If-Match": '"stale"'}),
    ]:
        assert agent.raw(method, path, headers=headers).status_code == 412
    assert snapshot(agent.root) == {"Notes": None, "a": b"one"}
    assert agent.raw("DELETE", "a", headers={"If-Match": etag}).status_code == 204


def test_nothing_is_served_so_that_a_browser_runs_it(agent):
    (agent.root / 'a"\r\nX: y.html').write_text("<script>1</script>")
    headers = agent.raw("GET", 'a"\r\nX: y.html').headers
    assert headers["content-type"] == "application/octet-stream"
    assert headers["content-disposition"] == "attachment; filename*=UTF-8''a%22%0D%0AX%3A%20y.html"
    assert (headers["x-content-type-options"], "sandbox" in headers["content-security-policy"]) == (
        "nosniff",
        True,
    )


def test_a_raw_path_cannot_climb_out(agent):
    for path in ("%2e%2e/x", "..%2Fx", "a/%2e%2e%5c%2e%2e/x"):
        assert (
            agent.api.request("PUT", f"{agent.workspace}/files/{path}").json()["code"] == "outside_workspace"
        )


@pytest.mark.settings(max_upload_bytes=100, max_json_bytes=1000)
def test_bodies_past_a_limit_are_refused_with_or_without_a_length(agent):
    for wrap in (bytes, lambda data: iter([data])):
        assert agent.raw("PUT", "new/a", content=wrap(b"x" * 101)).json()["code"] == "too_large"
        assert agent.api.request("POST", "/v1/uploads?name=a", content=wrap(b"x" * 101)).status_code == 413
        for url in ("/v1/cases", f"{agent.url}/tools/list_files"):
            assert agent.api.request("POST", url, content=wrap(b" " * 1001)).status_code == 413
    assert snapshot(agent.root) == {"Notes": None}


def test_json_is_read_as_people_send_it_within_its_depth(agent):
    url = f"{agent.url}/tools/write_file"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        body = '{"path": "é.txt", "content": "x"}'.encode(encoding)
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        assert agent.api.request("POST", url, content=body, headers=headers).json()["path"] == "é.txt"
    for depth, status in ((62, 201), (63, 413), (100_000, 413)):
        body = '{"extra": {"a": ' + "[" * depth + "]" * depth + "}}"
        assert agent.api.request("POST", "/v1/sessions", content=body).status_code == status
    for body in (b"{", b"\xff\xff\xff", b'{"path": NaN}', b"[]"):
        assert agent.api.request("POST", url, content=body).json()["code"] == "invalid_argument"


@pytest.mark.settings(max_json_values=50)
def test_json_values_are_counted_outside_strings(agent):
    agent.write("a.json", '[{"a\\\\": [1, 2]}],' * 100)
    assert agent.api.request("POST", "/v1/sessions", json={"extra": {"a": [[]] * 50}}).status_code == 413


def test_text_is_given_to_those_who_ask_for_it_errors_too(agent):
    failed = agent.post("read_file", headers={"Accept": "text/plain"}, path="absent")
    assert (failed.status_code, failed.headers["content-type"]) == (404, "text/plain; charset=utf-8")
    assert "not_found" in failed.text
    assert (
        "entries" in agent.post("list_files", headers={"Accept": "application/json, text/plain, */*"}).json()
    )


def test_the_zip_equals_the_folder(agent, tmp_path):
    agent.write("a/計画.txt", "text\n" * 10_000)
    agent.call("create_directory", path="empty")
    (agent.root / "large.bin").write_bytes(LARGE)
    os.utime(agent.root / "large.bin", (0, 0))
    (agent.root / "a/inside").symlink_to("../large.bin")
    expected = snapshot(agent.root)
    (agent.root / "outside").symlink_to(tmp_path)
    (agent.root / ".carrel-tmp-0").write_text("leftover")
    os.mkfifo(agent.root / "pipe")
    (tmp_path / "a.zip").write_bytes(agent.api.request("GET", f"{agent.workspace}/archive").content)
    with zipfile.ZipFile(tmp_path / "a.zip") as zipped:
        unpacked = {
            name.rstrip("/"): None if name.endswith("/") else zipped.read(name) for name in zipped.namelist()
        }
    assert unpacked == {**expected, "a/inside": b"../large.bin"}
    part = agent.api.request("GET", f"{agent.workspace}/archive?path=a").content
    assert zipfile.ZipFile(io.BytesIO(part)).namelist() == ["計画.txt"]
    assert (
        agent.api.request("GET", f"{agent.workspace}/archive?path=large.bin").json()["code"]
        == "not_a_directory"
    )


def test_a_bodys_field_in_the_query_is_refused(agent):
    agent.write("a.txt", "a")
    for url in (
        f"{agent.workspace}/history/1/undo?dry_run=true",
        f"{agent.url}/tokens?read_only=true",
        f"{agent.url}/fork?message_id=m",
    ):
        problem = agent.api.request("POST", url).json()
        assert (problem["code"], problem["argument"]) == ("invalid_argument", url.split("?")[1].split("=")[0])
    assert agent.read("a.txt") == "a"
