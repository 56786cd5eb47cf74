"""Limits are told in the page's own units, and a typed number is never read as another."""

import pytest

from tests.web.test_exports import send
from tests.web.visitor import words


@pytest.mark.settings(max_workspace_bytes=1 << 20, max_upload_bytes=2 << 20)
def test_a_refusal_gives_its_limit_as_the_page_writes_sizes(me, user, case):
    assert "may take 1 MB in all" in me.upload(case.url, "a.bin", bytes(1 << 20)).json()["detail"]
    assert "limit of 2 MB" in me.upload(case.url, "a.bin", bytes(3 << 20)).json()["detail"]
    problem = case.agent.raw("PUT", "a.bin", content=bytes(1 << 20)).json()
    assert (problem["limit"], problem["limit_of"]) == (1 << 20, "bytes")

    limits = f"{case.agent.workspace}/limits"
    user("admin").ok("PATCH", limits, {"bytes": 3 << 19})
    case.agent.raw("PUT", "a.bin", content=bytes(1 << 20))
    refused = me.post(case.url, "move", picked="a.bin", folder="drafts", copy="")
    assert "may take 1.5 MB in all" in words(refused)
    assert "may take 1 MB in all" in words(send(me, me.get(f"{case.url}/export").content))
    user("admin").ok("PATCH", limits, {"files": 1})
    assert "may be 1 file in all" in me.upload(case.url, "b.txt", b"b").json()["detail"]


def test_a_limit_takes_either_decimal_mark_and_refuses_what_reads_two_ways(visitor, user, case):
    admin, api = visitor("admin"), user("admin")
    address = f"/limit?of={case.agent.session['workspace_id']}"
    for name, text, stored in (
        ("bytes", "0,5", 1 << 29),
        ("bytes", "0,250", 1 << 28),
        ("history_bytes", "1,5", 3 << 29),
        ("history_days", "1,825.5", 1825.5),
        ("files", "1,000", 1000),
    ):
        admin.does(address, "limits", **{name: text})
        assert api.ok("GET", f"{case.agent.workspace}/limits")[name] == stored
    for name, text in (("bytes", "1,500"), ("history_days", "3.650"), ("files", "2.000")):
        assert "can be read in two ways" in words(admin.post(address, "limits", **{name: text}))
    for text in ("0,5,0", "1.000,5", "1 5", ","):
        assert admin.post(address, "limits", bytes=text).status_code == 422
