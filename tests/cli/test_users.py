import json

from tests.support.api import Api


def test_a_users_life(carrel, http):
    added = json.loads(carrel("users", "add", "paralegal").stdout)
    assert sorted(added) == ["id", "name", "token"]
    first = Api(http, added["token"])
    case = first.case()
    agent = first.session(case_id=case["id"], external_id="c1").with_token()
    second = Api(http, json.loads(carrel("users", "token", "paralegal", "--json").stdout)["token"])
    assert second.ok("GET", "/v1/cases")["total"] == 1
    assert carrel("users", "password", "paralegal", input="long enough\r\n").returncode == 0
    assert json.loads(carrel("users", "list", "--json").stdout)["items"][0]["has_password"]

    assert json.loads(carrel("users", "revoke", "paralegal", "--json").stdout)["revoked"] == 3
    assert {api.request("GET", agent.url).status_code for api in (first, second, agent.api)} == {401}

    refused = carrel("users", "remove", "paralegal")
    assert (refused.returncode, "--to" in refused.stderr) == (1, True)
    admin = Api(http, json.loads(carrel("users", "add", "admin", "--admin").stdout)["token"])
    own = admin.session(external_id="c1")
    assert json.loads(carrel("users", "remove", "paralegal", "--json").stdout)["passed_to"] == "admin"
    assert admin.ok("GET", agent.url)["case_id"] == case["id"]
    assert admin.session(external_id="c1").id == own.id
    assert json.loads(carrel("users", "remove", "admin", "--json").stdout)["code"] == "forbidden"


def test_erase_leaves_nothing_to_an_heir(carrel, user, agent):
    admin = user("admin")
    assert carrel("users", "remove", "owner", "--erase", "--to", "admin").returncode == 2
    assert json.loads(carrel("users", "remove", "owner", "--erase", "--json").stdout)["erased"]
    assert admin.ok("GET", "/v1/sessions")["total"] == admin.ok("GET", "/v1/trash")["total"] == 0
    assert not agent.root.exists()


def test_failures_have_their_exit_code_and_their_json(carrel, env, store):
    unknown = carrel("users", "token", "nobody", "--json")
    assert (unknown.returncode, json.loads(unknown.stdout)["code"]) == (1, "not_found")
    misused = carrel("users", "add", "--json")
    assert (misused.returncode, json.loads(misused.stdout)["code"]) == (2, "invalid_argument")
    env["CARREL_MAX_JSON_BYTES"] = "lots"
    assert "CARREL_MAX_JSON_BYTES" in carrel("users", "list").stderr
