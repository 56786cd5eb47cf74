"""Schemathesis against the served OpenAPI schema."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import Api

EXAMPLES = os.environ.get("SCHEMATHESIS_EXAMPLES", "4")  # for each route; raise it for a longer hunt
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
CONFIG = """
[parameters]
case_id = "{case_id}"
session_id = "{session_id}"
workspace_id = "{workspace_id}"
checkpoint_id = "{checkpoint_id}"

[phases.coverage]
unexpected-methods = ["TRACE"]  # the router refuses them all alike

[[operations]]
include-path-regex = "^/v1/users/"
parameters = {{ name = "spare" }}  # or it might revoke its own token

[[operations]]
include-operation-id = ["get_linked_file", "head_linked_file"]
parameters = {{ key = "{download_key}" }}

[[operations]]
include-operation-id = "put_linked_file"
parameters = {{ key = "{upload_key}" }}

[[operations]]
include-operation-id = "call_tool"
parameters = {{ name = "list_files" }}

[[operations]]
include-operation-id = "delete_case"
parameters = {{ case_id = "{spare_case_id}" }}

[[operations]]
include-operation-id = "delete_session"
parameters = {{ session_id = "{spare_session_id}" }}

[[operations]]
include-operation-id = "stream_events"
parameters = {{ workspace_id = "absent" }}  # a real stream would never end
"""


@pytest.mark.timeout(1800)
@pytest.mark.slow
def test_no_request_gives_a_server_error_or_a_reply_outside_the_schema(
    over_the_wire, server, token_of, tmp_path
):
    admin = Api(over_the_wire, token_of("admin"))
    agent = admin.session(case_id=admin.case()["id"])
    agent.write("linked.txt", "text")
    token_of("spare")

    def key(method):
        made = admin.ok("POST", f"{agent.workspace}/links", {"path": "linked.txt", "method": method})
        return made["url"].partition("key=")[2]

    config = CONFIG.format(
        case_id=agent.session["case_id"],
        session_id=agent.id,
        workspace_id=agent.session["workspace_id"],
        checkpoint_id=admin.ok("POST", f"{agent.workspace}/checkpoints")["id"],
        spare_case_id=admin.case()["id"],
        spare_session_id=admin.session().id,
        download_key=key("GET"),
        upload_key=key("PUT"),
    )
    (tmp_path / "schemathesis.toml").write_text(config)
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/openapi.json",
        "--checks",
        CHECKS,
    ]
    command += [
        "--seed",
        "1",
        "--max-examples",
        EXAMPLES,
        "--phases",
        "coverage,fuzzing",
        "--suppress-health-check",
        "all",
    ]
    done = subprocess.run(
        [*command, "-H", f"Authorization: Bearer {admin.token}"], cwd=tmp_path, capture_output=True, text=True
    )
    print(done.stdout[-1500:])
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr[-2000:]
    assert admin.ok("GET", f"{agent.workspace}/history")["total"] > 1, "the fuzzer never got in"
