"""Links to one file."""

import json
import os
import time
from datetime import datetime

import httpx
import pytest

from carrel.db.schema import file_links
from carrel.errors import CarrelError
from carrel.maintenance.cleanup import clean_up
from carrel.workspaces.links import find_link, reach_through
from carrel.workspaces.transfers import put_bytes
from tests.support.api import Agent, Api, snapshot
from tests.support.server import wait_until

SECRET = "not-for-the-link"


def ask(agent, path, method="GET", **fields):
    return agent.api.request(
        "POST", f"{agent.workspace}/links", json={"path": path, "method": method, **fields}
    )


def link(agent, path, method="GET", **fields):
    response = ask(agent, path, method, **fields)
    assert response.status_code == 201, response.text
    return response.json()["url"]


def test_a_link_downloads_with_no_header_and_as_inertly_as_the_files_route(agent, http):
    agent.write("a b/Café.html", "<script>alert(1)</script>")
    response = http.get(link(agent, "a b/Café.html"))
    direct = agent.raw("GET", "a b/Café.html")
    assert response.content == b"<script>alert(1)</script>"
    for name in ("content-type", "content-disposition", "content-security-policy", "x-content-type-options"):
        assert response.headers[name] == direct.headers[name]


def test_a_link_takes_head_ranges_and_conditions(agent, http):
    version = agent.write("a.txt", "0123456789")["version"]
    url = link(agent, "a.txt")
    assert http.head(url).headers["content-length"] == "10"
    assert http.get(url, headers={"Range": "bytes=2-4"}).text == "234"
    assert http.get(url, headers={"If-None-Match": f'"{version}"'}).status_code == 304
    agent.write("a.txt", "new")
    assert http.get(url, headers={"If-Match": f'"{version}"'}).status_code == 412
    assert http.get(url).text == "new"


@pytest.mark.parametrize("size", [0, 10, 3 << 20])
def test_a_link_uploads_in_its_makers_name(agent, http, size):
    url, data = link(agent.with_token(), "in/scan.bin", "PUT"), os.urandom(size)
    assert http.put(url, content=b"first").status_code == 201
    assert http.put(url, content=data, headers={"If-None-Match": "*"}).status_code == 412
    assert http.put(url, content=data).status_code == 200
    assert (agent.root / "in/scan.bin").read_bytes() == data
    assert agent.api.ok("GET", f"{agent.workspace}/history")["items"][0]["session_id"] == agent.id


def test_no_answer_is_cached_or_passes_the_url_on(agent, http):
    agent.write("a.txt", "text")
    url = link(agent, "a.txt")
    for response in (http.get(url), http.get(url + "x"), http.put(url), http.put(link(agent, "b", "PUT"))):
        assert response.headers["cache-control"] == "private, no-store"
        assert response.headers["referrer-policy"] == "no-referrer"


def test_a_link_is_for_its_method_alone_and_is_no_token(agent, http):
    agent.write("a.txt", SECRET)
    down, up = link(agent, "a.txt"), link(agent, "a.txt", "PUT")
    before = snapshot(agent.root)
    for method, url, status in (("PUT", down, 403), ("GET", up, 403), ("HEAD", up, 403), ("DELETE", up, 405)):
        response = agent.api.request(method, url, content=b"new")  # the token does not add to it
        assert (response.status_code, SECRET in response.text) == (status, False)
    assert Agent(Api(http, down.partition("key=")[2]), agent.session).raw("GET", "a.txt").status_code == 401
    assert http.get("/v1/link", params={"key": agent.api.token}).status_code == 401
    assert snapshot(agent.root) == before


def test_an_altered_link_is_refused_or_gives_no_more(agent, http):
    first = agent.write("a.txt", SECRET)["version"]
    agent.write("a.txt", "now")
    agent.write("b.txt", SECRET)
    url = link(agent, "a.txt")
    for altered in (
        url[:-1],
        url + "/../b.txt",
        url.upper().replace("/V1/LINK?KEY", "/v1/link?key"),
        url + "%00%FF",
    ):
        assert http.get(altered).json()["code"] == "unauthorized"
    assert http.get(f"{url}&path=b.txt&version={first}").json()["code"] == "invalid_argument"


def test_an_expired_link_is_refused_and_then_cleaned_up(agent, http, store):
    url = link(agent, "a.txt", "PUT", expires_in=0.001)
    time.sleep(0.002)
    assert http.put(url, content=b"late").json()["code"] == "unauthorized"
    assert not (agent.root / "a.txt").exists()
    clean_up(store)
    with store.db.read() as connection:
        assert connection.execute(file_links.select()).all() == []


def test_a_link_lasts_an_hour_by_default_a_week_at_most_and_no_longer_than_its_token(agent):
    def seconds(maker, **fields):
        ends = datetime.fromisoformat(ask(maker, "a", "PUT", **fields).json()["expires_at"])
        return pytest.approx(ends.timestamp() - time.time(), abs=60)

    assert seconds(agent) == 3600
    assert seconds(agent, expires_in=604_800) == 604_800
    assert seconds(agent.with_token(expires_in=600)) == 600
    for bad in (604_801, 0, -1, "soon"):
        assert ask(agent, "a", "PUT", expires_in=bad).json()["code"] == "invalid_argument"


@pytest.mark.parametrize(
    ("path", "method", "code"),
    [
        ("absent.txt", "GET", "not_found"),
        ("Notes", "GET", "is_directory"),
        (".", "PUT", "is_directory"),
        ("new/", "PUT", "invalid_path"),
        ("what?.txt", "PUT", "invalid_path"),
        ("../a.txt", "PUT", "outside_workspace"),
        ("a.txt", "DELETE", "invalid_argument"),
    ],
)
def test_a_link_that_could_not_work_is_not_made(agent, path, method, code):
    assert ask(agent, path, method).json()["code"] == code


def test_a_read_only_token_makes_links_to_download_only(agent, http):
    agent.write("a.txt", "text")
    reader = agent.with_token(read_only=True)
    assert http.get(link(reader, "a.txt")).text == "text"
    assert ask(reader, "a.txt", "PUT").json()["code"] == "read_only"


def test_a_narrow_token_makes_links_only_within_its_scope(agent, http):
    agent.write("documents/a.txt", "text")
    agent.write("private/b.txt", SECRET)
    (agent.root / "documents/b.txt").symlink_to("../private/b.txt")
    narrow = agent.with_token(read=["documents"], write=["out"])
    assert http.get(link(narrow, "documents/a.txt")).text == "text"
    assert http.put(link(narrow, "out/new/c.txt", "PUT"), content=b"new").status_code == 201
    for path in ("private/b.txt", "documents/b.txt"):
        assert ask(narrow, path).json()["code"] == "not_found"
    for path in ("documents/a.txt", "documents/b.txt", "private/b.txt", "c.txt"):
        assert ask(narrow, path, "PUT").json()["code"] == "forbidden"


def test_a_name_that_is_not_utf8_can_be_linked(agent, http):
    (agent.root / os.fsdecode(b"caf\xe9.txt")).write_text("text")
    body = json.dumps({"path": "caf\udce9.txt"})
    made = agent.api.request("POST", f"{agent.workspace}/links", content=body).json()
    assert (made["path"], http.get(made["url"]).text) == ("caf\udce9.txt", "text")


@pytest.mark.parametrize(
    "swap", ["file for a link", "folder for a link", "file for a folder", "folder for a file", "lookalike"]
)
def test_what_is_swapped_in_later_does_not_widen_a_link(agent, http, swap):
    agent.write("shared/it's.txt", "text")
    agent.write("private/it's.txt", SECRET)
    down, up = link(agent, "shared/it's.txt"), link(agent, "shared/it's.txt", "PUT")
    (file := agent.root / "shared/it's.txt").unlink()
    if swap == "file for a link":
        file.symlink_to("../private/it's.txt")
    elif swap == "folder for a link":
        file.parent.rmdir()
        file.parent.symlink_to("private")
    elif swap == "folder for a file":
        file.parent.rmdir()
        agent.write("shared", SECRET)
    elif swap == "file for a folder":
        agent.write(f"shared/it's.txt/{SECRET}", SECRET)
    else:
        agent.write("shared/it\u2019s.txt", SECRET)
    before = snapshot(agent.root)
    responses = [http.get(down), http.put(up, content=b"new"), http.put(up, content=iter([b"new"]))]
    assert responses[0].status_code == 404
    assert [each.status_code for each in responses[1:]] == ([201, 200] if swap == "lookalike" else [404, 404])
    for response in responses:
        assert not any(word in response.text for word in (SECRET, "private", "\u2019"))
    assert snapshot(agent.root).items() >= before.items()


def test_a_symbolic_link_planted_after_the_last_check_is_not_written_through(agent, store):
    agent.write("private.txt", SECRET)
    found = find_link(store, link(agent, "a.txt", "PUT").partition("key=")[2])
    workspace = reach_through(store, found, "PUT")
    (agent.root / "a.txt").symlink_to("private.txt")
    with pytest.raises(CarrelError, match="forbidden"):
        put_bytes(workspace, found.path, b"new")
    assert agent.read("private.txt") == SECRET


def test_a_link_made_through_a_symbolic_link_keeps_to_the_file_it_led_to(agent, http):
    agent.write("a.txt", "text")
    agent.write("b.txt", SECRET)
    (latest := agent.root / "latest").symlink_to("a.txt")
    made = ask(agent, "latest").json()
    latest.unlink()
    latest.symlink_to("b.txt")
    assert (made["path"], http.get(made["url"]).text) == ("a.txt", "text")


def test_a_link_to_a_deleted_file_names_no_neighbour(agent, http):
    agent.write("offer-1.txt", "text")
    agent.write("offer-2.txt", SECRET)
    url = link(agent, "offer-1.txt")
    agent.call("delete_file", path="offer-1.txt")
    response = http.get(url)
    assert (response.status_code, "offer-2" in response.text) == (404, False)


@pytest.mark.parametrize("end", ["token", "membership", "session", "case"])
def test_a_link_dies_with_its_makers_access(owner, user, http, end):
    case, member = owner.case(), user("member")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    agent = member.session(case_id=case["id"])
    agent.write("a.txt", SECRET)
    token = member.ok("POST", f"{agent.url}/tokens")
    maker = Agent(Api(http, token["token"]), agent.session)
    down, up = link(maker, "a.txt"), link(maker, "a.txt", "PUT")
    ends = {
        "token": (member, f"{agent.url}/tokens/{token['id']}"),
        "membership": (owner, f"/v1/cases/{case['id']}/members/member"),
        "session": (member, agent.url),
        "case": (owner, f"/v1/cases/{case['id']}"),
    }
    api, url = ends[end]
    api.ok("DELETE", url)
    assert http.get(down).json()["code"] == http.put(up, content=b"new").json()["code"] == "unauthorized"


def test_transfers_end_with_the_access_and_no_key_is_logged_or_stored(server, over_the_wire, token_of, store):
    agent = Api(over_the_wire, token_of("owner")).session()
    with open(agent.root / "large.bin", "wb") as file:
        file.truncate(1 << 30)
    token = agent.api.ok("POST", f"{agent.url}/tokens")
    maker = Agent(Api(over_the_wire, token["token"]), agent.session)
    down, up = link(maker, "large.bin"), link(maker, "new.bin", "PUT")

    def body():
        yield bytes(2 << 20)
        wait_until(lambda: list(agent.root.glob(".carrel-tmp-*")))
        agent.api.ok("DELETE", f"{agent.url}/tokens/{token['id']}")
        yield b"the rest"

    metrics = Api(over_the_wire, token_of("admin"))
    with over_the_wire.stream("GET", down) as download:
        stored = b"".join(path.read_bytes() for path in store.settings.data_dir.glob("carrel.db*"))
        assert over_the_wire.put(up, content=body()).status_code == 401
        with pytest.raises(httpx.TransportError):
            download.read()
    assert not (agent.root / "new.bin").exists()
    over_the_wire.get(down.replace("?key=", "/"))  # mangled, so that the key is in the path
    seen = metrics.request("GET", "/metrics").text
    server.stop()
    seen += server.output()
    assert "/v1/link/carrel_[hidden]" in seen
    for key in (down[-43:], up[-43:]):
        assert key not in seen
        assert key.encode() not in stored


@pytest.mark.settings(public_url="https://files.example/carrel/")
def test_the_url_starts_with_the_public_one(agent):
    assert link(agent, "a", "PUT").startswith("https://files.example/carrel/v1/link?key=")


@pytest.mark.settings(max_upload_bytes=100, max_workspace_files=1)
def test_limits_and_quotas_hold_for_a_link(agent, http):
    url = link(agent, "a", "PUT")
    for content in (bytes(101), iter([bytes(101)])):
        assert http.put(url, content=content).json()["code"] == "too_large"
    agent.write("b", "")
    assert http.put(url, content=b"a").json()["code"] == "quota_exceeded"


@pytest.mark.settings(rate_limit=6)
def test_links_draw_on_their_makers_rate_limit(agent, http):
    agent.write("a.txt", "text")
    maker = agent.with_token()
    urls = [link(maker, "a.txt"), link(maker, "a.txt")]
    statuses = [http.get(url, headers={"Authorization": "Bearer other"}).status_code for url in urls * 3]
    assert statuses == [200] * 4 + [429] * 2
    assert maker.post("list_files").status_code == 429


def test_a_link_stays_dead_when_its_makers_access_returns(owner, user, http):
    case, member = owner.case(), user("member")
    membership = f"/v1/cases/{case['id']}/members/member"
    owner.ok("PUT", membership)
    ours, theirs = (link(each.session(case_id=case["id"]), "a.txt", "PUT") for each in (owner, member))
    owner.ok("DELETE", membership)
    owner.ok("PUT", membership)
    assert [http.put(url, content="a").status_code for url in (ours, theirs)] == [201, 401]
    owner.ok("DELETE", f"/v1/cases/{case['id']}")
    owner.ok("POST", f"/v1/trash/{case['id']}/restore")
    assert http.put(ours, content="a").status_code == 401


def test_a_piece_is_not_taken_for_the_whole_file(agent, http):
    agent.write("a.txt", "0123456789")
    url, piece = link(agent, "a.txt", "PUT"), {"content": "XY", "headers": {"Content-Range": "bytes 8-9/10"}}
    staged = agent.api.request("POST", "/v1/uploads?name=a.txt", **piece)
    for response in (http.put(url, **piece), agent.raw("PUT", "a.txt", **piece), staged):
        assert response.json()["code"] == "invalid_argument"
    assert agent.read("a.txt") == "0123456789"
    assert http.put(url, content="XY", headers={"Content-Range": "bytes 0-1/2"}).status_code == 200
