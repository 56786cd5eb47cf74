"""The catalogue against each provider's documented rules, and its SDK's types."""

import copy
import json
import re
from typing import get_args

import pytest
from jsonschema import Draft202012Validator, validate
from pydantic import TypeAdapter

from carrel.client.tools import READING_TOOLS
from carrel.tools.provider_formats import Format, catalogue
from carrel.tools.registry import TOOLS
from tests.mcp.calls import CALLS

NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}")  # what every provider allows


def declarations(form, tools):
    """(name, description, schema of the arguments) for each tool."""
    if form == "gemini":
        tools = tools[0]["functionDeclarations"]
    key = {"mcp": "inputSchema", "anthropic": "input_schema"}.get(form, "parameters")
    functions = [tool.get("function", tool) for tool in tools]
    return [(function["name"], function["description"], function[key]) for function in functions]


def arguments_of(schema):
    """Also those of a list's items."""
    for argument in schema["properties"].values():
        yield argument
        if "items" in argument:
            yield from arguments_of(argument["items"])


def assert_is(kind, value):
    """Pydantic drops the keys that a type does not have, so an equal result shows that there were none."""
    assert TypeAdapter(kind).validate_python(value) == value


@pytest.mark.parametrize("form", get_args(Format))
def test_each_format_declares_every_tool_and_argument(agent, form):
    declared = declarations(form, agent.api.ok("GET", f"/v1/tools?format={form}")["tools"])
    assert [name for name, *_ in declared] == list(TOOLS)
    for name, description, schema in declared:
        assert NAME.fullmatch(name)
        assert 0 < len(description) <= 1024
        assert list(schema["properties"]) == list(TOOLS[name].arguments.model_fields)
        if form != "gemini":
            Draft202012Validator.check_schema(schema)

    reader = agent.with_token(read_only=True).api
    shown = declarations(form, reader.ok("GET", f"/v1/tools?format={form}")["tools"])
    assert [name for name, *_ in shown] == [name for name in TOOLS if name in {*READING_TOOLS, "run_script"}]


def test_mcp_is_the_default_and_an_unknown_format_names_the_others(owner):
    assert owner.ok("GET", "/v1/tools")["tools"] == catalogue("mcp")
    assert "'gemini'" in owner.request("GET", "/v1/tools?format=other").json()["detail"]


@pytest.mark.parametrize("form", get_args(Format))
def test_the_catalogue_is_under_3200_tokens(form):
    """Pieces this short outnumber GPT-2's tokens for every format, and need no download."""
    text = json.dumps(catalogue(form), separators=(",", ":"))
    assert len(re.findall(r" ?(?:[A-Z]?[a-z]{1,7}|[A-Z]{1,3}|\d{1,3})|[\W_]{1,3}", text)) < 3200


def test_mcp_tools_are_the_sdks_and_say_what_they_may_do():
    from mcp.types import Tool

    hints = {}
    for tool in catalogue("mcp"):
        assert Tool.model_validate(tool).model_dump(by_alias=True, exclude_none=True) == tool
        hints[tool["name"]] = {hint for hint, value in tool["annotations"].items() if value}
    assert hints["search_files"] == {"readOnlyHint", "idempotentHint"}
    assert hints["create_directory"] == {"idempotentHint"}
    assert hints["edit_file"] == hints["write_file"] == {"destructiveHint"}


def test_openapi_has_each_tools_arguments_and_result(agent, http):
    components = http.get("/openapi.json").json()["components"]
    for name, arguments, code in CALLS:
        result = agent.post(name, **arguments).json()
        if code is None:
            given, returned = (
                components["schemas"][each.__name__] for each in (TOOLS[name].arguments, TOOLS[name].result)
            )
            assert set(arguments) <= set(given["properties"])
            validate(result, returned | {"additionalProperties": False, "components": components})


def test_openai_tools_keep_the_rules_of_strict_mode():
    from openai.lib._pydantic import _ensure_strict_json_schema
    from openai.types.chat import ChatCompletionFunctionToolParam
    from openai.types.responses import FunctionToolParam

    for tool, flat in zip(catalogue("openai"), catalogue("openai-responses"), strict=True):
        assert_is(ChatCompletionFunctionToolParam, tool)
        assert_is(FunctionToolParam, flat)
        assert flat == {"type": "function", **tool["function"]}
        assert flat["strict"] is True
        schema, twin = flat["parameters"], copy.deepcopy(flat["parameters"])
        assert _ensure_strict_json_schema(twin, path=(), root=twin) == schema
        assert schema["additionalProperties"] is False
        for argument in arguments_of(schema):
            assert set(argument) <= {"type", "enum", "items", "description"}


def test_a_strict_call_with_null_for_all_that_is_optional_works(agent):
    schemas = {name: schema for name, _, schema in declarations("openai", catalogue("openai"))}
    for name, given in (
        ("write_file", {"path": "a.txt", "content": "one"}),
        ("edit_file", {"path": "a.txt", "old_text": "one", "new_text": "two"}),
        ("search_files", {"pattern": "two"}),
        ("restore_file", {"path": "a.txt"}),
        ("list_files", {}),
    ):
        arguments = dict.fromkeys(schemas[name]["required"]) | given
        validate(arguments, schemas[name])
        agent.call(name, **arguments)
    unused = dict.fromkeys(schemas["change_files"]["properties"]["changes"]["items"]["required"])
    changes = [
        unused | {"action": "write", "path": "b.txt", "content": ""},
        unused | {"action": "edit", "path": "a.txt", "old_text": "ne", "new_text": ""},
    ]
    validate({"changes": changes}, schemas["change_files"])
    agent.call("change_files", changes=changes)
    assert (agent.read("a.txt"), agent.read("b.txt")) == ("o", "")
    assert not Draft202012Validator(schemas["create_directory"]).is_valid({"path": None})


def test_anthropic_tools_are_the_sdks():
    from anthropic.types import ToolParam

    for tool in catalogue("anthropic"):
        assert_is(ToolParam, tool)
        assert tool["input_schema"]["type"] == "object"
        assert not {"oneOf", "anyOf", "allOf"} & set(tool["input_schema"])


def test_gemini_tools_keep_to_its_subset_of_openapi():
    from google.genai.types import GenerateContentConfig

    config = GenerateContentConfig(tools=catalogue("gemini"))
    assert config.model_dump(mode="json", by_alias=True, exclude_none=True)["tools"] == catalogue("gemini")
    for _, _, schema in declarations("gemini", catalogue("gemini")):
        assert set(schema) <= {"type", "properties", "required"}
        for argument in arguments_of(schema):
            assert set(argument) <= {"type", "enum", "items", "description", "default"}
            assert argument["type"] in ("STRING", "INTEGER", "BOOLEAN", "ARRAY")
        assert "additionalProperties" not in json.dumps(schema)
