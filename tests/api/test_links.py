"""Links to one file."""

import os

import pytest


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
