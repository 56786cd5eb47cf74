import re


def test_an_empty_query_argument_means_its_default_on_every_route(http, user):
    admin = user("admin")
    case = admin.case()
    agent = admin.session(case_id=case["id"])
    checkpoint = admin.ok("POST", f"{agent.workspace}/checkpoints")
    ids = {**agent.session, "session_id": agent.id, "checkpoint_id": checkpoint["id"], "path": "Notes"}
    tried = set()
    for route, operations in http.get("/openapi.json").json()["paths"].items():
        url = re.sub(r"\{(\w+)\}", lambda found: ids.get(found[1], "x"), route)
        parameters = operations.get("get", {}).get("parameters", [])
        if names := [each["name"] for each in parameters if each["in"] == "query"]:
            plain, empty = (
                admin.request("GET", url, params=query) for query in (None, dict.fromkeys(names, ""))
            )
            assert (empty.status_code, empty.content) == (plain.status_code, plain.content), route
            tried.update(names)
    assert tried >= {"limit", "page", "case_id", "external_id", "format"}


def test_the_other_arguments_stay_as_they_are(agent):
    agent.write("a=&/b.txt", "x")
    url = f"{agent.workspace}/files/a=&"
    assert agent.api.ok("GET", f"{agent.workspace}/history?page&path=a=%26&page_size=1")["page_size"] == 1
    assert agent.api.request("DELETE", f"{url}?recursive=").json()["code"] == "directory_not_empty"
    assert agent.api.request("POST", "/v1/uploads?name=").json()["code"] == "invalid_path"
    assert agent.api.request("POST", "/v1/uploads").json()["code"] == "invalid_argument"
