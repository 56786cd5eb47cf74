"""The OpenAPI document, as generators of types take it."""

import ast
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import carrel
from carrel.tools.registry import TOOLS
from tests.support.api import Api


@pytest.mark.slow
def test_a_strict_typescript_program_on_generated_types_calls_every_tool(
    node_modules, server, over_the_wire, token_of, tmp_path
):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    agent = Api(over_the_wire, token_of("owner")).session().with_token()
    (tmp_path / "openapi.json").write_bytes(over_the_wire.get("/openapi.json").content)
    (tmp_path / "node_modules").symlink_to(node_modules)
    for name in ("package.json", "typed-tools.ts"):
        shutil.copy(node_modules.with_name(name), tmp_path)
    run(node_modules / ".bin/openapi-typescript", "openapi.json", "--output", "carrel.ts")
    options = ("--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022")
    run(node_modules / ".bin/tsc", *options, "typed-tools.ts")
    said = json.loads(run("node", "typed-tools.js", server.url, agent.api.token, agent.id))

    assert said["facts"].keys() == TOOLS.keys(), "Call each tool in tests/node/typed-tools.ts."
    assert said["facts"] == {
        "create_directory": True,
        "write_file": 24,
        "edit_file": 1,
        "read_file": "Rent is due in 60 days.\n",
        "search_files": [1],
        "find_passages": ["lease/terms.txt"],
        "compare_files": "Changed line 1: Rent is due in [-30-]{+60+} days.\n",
        "file_history": ["edit", "write"],
        "restore_file": True,
        "copy_file": "a.txt",
        "move_file": "b.txt",
        "delete_file": "b.txt",
        "change_files": [3, "mkdir"],
        "run_script": "42",
        "list_files": ["lease/new.txt", "lease/terms.txt"],
    }
    code, index, similar_paths = said["refusal"]
    assert (code, index, similar_paths[0]) == ("not_found", 1, "lease/terms.txt")
    assert ": Record<string, never>" not in (tmp_path / "carrel.ts").read_text()


def test_every_operation_and_schema_has_a_plain_name_of_its_own(http):
    openapi = http.get("/openapi.json").json()
    ids = [operation["operationId"] for path in openapi["paths"].values() for operation in path.values()]
    assert len(ids) == len(set(ids))
    # Two types of one name get their modules' paths in front. Rename one of them.
    assert [name for name in openapi["components"]["schemas"] if "__" in name or "-" in name] == []


def test_no_optional_field_of_a_body_has_a_default_that_would_make_it_required(http):
    openapi = http.get("/openapi.json").json()
    for operation in (operation for path in openapi["paths"].values() for operation in path.values()):
        body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
        if reference := body.get("schema", {}).get("$ref"):
            fields = openapi["components"]["schemas"][reference.rpartition("/")[2]]["properties"]
            assert [name for name, field in fields.items() if "default" in field] == [], reference


def test_every_field_that_an_error_can_have_is_in_the_problem_schema(http):
    declared = http.get("/openapi.json").json()["components"]["schemas"]["Problem"]["properties"]
    raised = {
        keyword.arg
        for source in Path(carrel.__file__).parent.rglob("*.py")
        if "CarrelError(" in (text := source.read_text())
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "CarrelError"
        for keyword in node.keywords
    }
    assert {"index", "conflicts"} <= raised - {None, "for_programs"} <= declared.keys()
