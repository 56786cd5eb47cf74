"""Exporting and importing on the page."""

from tests.web.test_plain_words import faults_in
from tests.web.visitor import links, words


def send(visitor, content, **headers):
    headers = {"Carrel-Form-Token": visitor.form_token, **headers}
    return visitor.http.put("/import/upload", content=content, headers=headers)


def test_a_case_and_a_lone_session_travel_to_another_user(me, visitor, case, agent):
    other = visitor("other")
    for source, address in ((case.agent, case.url), (agent, f"/sessions/{agent.id}")):
        source.write("plan.md", "The plan")
        assert f"{address}/export" in links(me.get(f"{address}/settings"))
        assert "(symbolic links) that may lead out" in me.reads(f"{address}/settings")
        imported = send(other, me.get(f"{address}/export").content)
        assert "is imported" in words(imported)
        assert faults_in(imported) == []
        [new_address] = links(imported)
        assert "The plan" in other.reads(new_address, path="plan.md")
        assert "plan.md" in other.reads(f"{new_address}/history")
        assert me.get(new_address).status_code == 404


def test_what_is_no_whole_export_or_comes_from_another_page_makes_nothing(me, owner, case):
    export = me.get(f"{case.url}/export").content
    for content in (b"", b"PK not a tar", export[: len(export) // 3]):
        refused = send(me, content)
        assert 400 <= refused.status_code < 500
        assert 'role="alert"' in refused.text
        assert faults_in(refused) == []
    assert send(me, export, Origin="http://testserver:81").status_code == 403
    assert send(me, export, **{"Carrel-Form-Token": "wrong"}).status_code == 401
    assert owner.ok("GET", "/v1/cases")["total"] == 1
