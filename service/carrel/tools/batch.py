"""The tool `change_files`, which makes several changes as one: all of them, or none.

Each change names an action and has the arguments of that action's own tool. `change_files` parses them all, and
then runs each tool's function on one plan, so that each sees what the earlier ones did.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, TypeAdapter, ValidationError, WithJsonSchema
from pydantic_core import from_json

from carrel.change.plan import Plan
from carrel.change.recorder import BATCH
from carrel.errors import CarrelError, bad_argument, from_os_error
from carrel.files.versions import unquoted_version
from carrel.jail import Jail
from carrel.operations.write import write_file
from carrel.results.changes import BatchResult, WriteResult
from carrel.tools import change_tools
from carrel.tools.arguments import Arguments
from carrel.tools.former_names import view_with_former_names
from carrel.tools.schemas import Schema, input_schema
from carrel.tools.tool import Changes, Tool
from carrel.workspaces.access import Workspace

Action = Literal["write", "edit", "move", "copy", "delete", "mkdir"]

ACTIONS: dict[Action, Tool] = {
    "write": change_tools.WRITE_FILE,
    "edit": change_tools.EDIT_FILE,
    "move": change_tools.MOVE_FILE,
    "copy": change_tools.COPY_FILE,
    "delete": change_tools.DELETE_FILE,
    "mkdir": change_tools.CREATE_DIRECTORY,
}
_FLAG = TypeAdapter(bool)
_NO_DIFF: dict[str, Any] = {"diff": "", "short_diff": "", "lines": []}
_DEFAULTS = {
    name: field.default
    for tool in ACTIONS.values()
    for name, field in tool.arguments.model_fields.items()
    if not field.is_required()
}


def _change_schema() -> Schema:
    """The schema of one change: a flat object with every action's arguments, since not every provider takes a union.

    It has no descriptions, since the single tools explain the arguments.
    """
    properties: Schema = {"action": {"type": "string", "enum": list(ACTIONS)}}
    for tool in ACTIONS.values():
        for name, argument in input_schema(tool)["properties"].items():
            properties[name] = {key: argument[key] for key in ("type", "enum") if key in argument}
    return {"type": "object", "properties": properties, "required": ["action"], "additionalProperties": False}


def _parsed_if_text(value: Any) -> Any:
    """Some models send a nested value as JSON text."""
    return from_json(value) if isinstance(value, str) else value


class ChangeFiles(Arguments):
    changes: Annotated[
        list[Any],
        BeforeValidator(_parsed_if_text),
        WithJsonSchema({"type": "array", "items": _change_schema()}),
    ]


class _ParsedChange(NamedTuple):
    action: Action
    function: Callable[..., Any]
    values: dict[str, Any]


def change_files(workspace: Workspace, changes: list[Any]) -> BatchResult:
    """Make the changes in order, as one entry of the history."""
    parsed = _parse_all(changes, workspace.store.settings.max_batch_changes)
    return workspace.change(BATCH, partial(_plan_all, parsed))


def plan_changes(plan: Plan, changes: list[Any]) -> BatchResult:
    """Add the changes to a plan that holds others too, as a script's does."""
    return _plan_all(_parse_all(changes, plan.jail.settings.max_batch_changes), plan)


def _parse_all(changes: list[Any], most: int) -> list[_ParsedChange]:
    _check_count(len(changes), most)
    parsed = []
    for index, given in enumerate(changes):
        with _blaming_change(index, len(changes)):
            parsed.append(_parse_change(given))
    return parsed


def _plan_all(changes: list[_ParsedChange], plan: Plan) -> BatchResult:
    jail = view_with_former_names(plan)
    guarded = [index for index, change in enumerate(changes) if change.values.get("expected_version")]
    last_guarded = max(guarded, default=-1)
    versions = _VersionTracker(jail, plan)
    batch = BatchResult(results=[], change_id=None)
    for index, change in enumerate(changes):
        with _blaming_change(index, len(changes)):
            if index <= last_guarded and "expected_version" in change.values:
                tool_result = versions.run(change)
            else:
                tool_result = change.function(jail, plan, **change.values)
        result = {"action": change.action, **tool_result}
        plan.complete_version(result)
        batch["results"].append(result)
    _share_room_for_diffs(batch["results"], plan.jail.settings.max_result_chars)

    def add_change_id() -> None:
        batch["change_id"] = plan.recorder.change_id

    plan.afterwards.append(add_change_id)
    return batch


def _check_count(count: int, most: int) -> None:
    if count == 0:
        raise bad_argument("changes", "is empty.", "Give at least one change.")
    if count > most:
        raise CarrelError(
            "too_large",
            f"There are {count} changes, and the limit is {most}. Nothing was changed.",
            "Send them in several calls. Moving, copying or deleting a whole folder is one change.",
            argument="changes",
        )


def _parse_change(given: Any) -> _ParsedChange:
    action = given.get("action") if isinstance(given, dict) else None
    if not isinstance(action, str) or action not in ACTIONS:
        hint = f'Each change is an object, whose "action" is one of {", ".join(ACTIONS)}.'
        raise bad_argument("action", "is missing or unknown.", hint)
    tool = ACTIONS[action]
    arguments = _arguments_for(tool, given)
    assert isinstance(tool.run, Changes)
    if action != "write" or given.get("overwrite") in (None, ""):
        return _ParsedChange(action, tool.run.function, tool.parse(arguments))
    # The flat schema offers a write both `overwrite` and `mode`. The one that keeps the file wins.
    arguments.pop("overwrite", None)
    values = tool.parse(arguments)
    if not _parse_overwrite(given["overwrite"]) and values["mode"] != "append":
        return _ParsedChange(action, _write_if_new, values)
    return _ParsedChange(action, tool.run.function, values)


def _arguments_for(tool: Tool, given: dict[str, Any]) -> dict[str, Any]:
    """A change's fields, without its action and without other tools' arguments that say nothing.

    In the flat schema a model may fill in the other actions' arguments too, and in strict mode it must.
    """
    arguments = {}
    for name, value in given.items():
        if name == "action" or value is None:
            continue
        is_its_own = name in tool.arguments.model_fields
        if is_its_own or value not in ("", _DEFAULTS.get(name)):
            arguments[name] = value
    return arguments


def _parse_overwrite(value: Any) -> bool:
    try:
        return _FLAG.validate_python(value)
    except ValidationError:
        raise bad_argument("overwrite", "is neither true nor false.", "Give one, or leave it out.") from None


def _write_if_new(jail: Jail, plan: Plan, **values: Any) -> WriteResult:
    values["mode"] = "create"
    try:
        return write_file(jail, plan, **values)
    except CarrelError as error:
        if error.code == "already_exists":
            error.hint = 'Choose another name, or pass overwrite=true with mode="overwrite".'
        raise


class _VersionTracker:
    """Lets `expected_version` name the version that the caller read, though the batch has changed the file since.

    A caller cannot know the versions between its own changes, so an earlier one stands for them.
    """

    def __init__(self, jail: Jail, plan: Plan) -> None:
        self._jail = jail
        self._plan = plan
        self._ancestors: defaultdict[str, set[str]] = defaultdict(set)
        """For each version that the batch has made, those that it was made from."""
        self._replaced: set[str] = set()
        """Every version that the batch has replaced."""

    def run(self, change: _ParsedChange) -> Any:
        """Run a write or an edit, and note which version its result comes from."""
        values = change.values
        expected = unquoted_version(values["expected_version"] or "")
        if expected and expected not in self._replaced:
            before = expected  # the tool refuses any other version, so the file need not be read here too
        else:
            before = self._version_at(values["path"])
            if expected in self._ancestors[before]:
                values = values | {"expected_version": before}
        result = change.function(self._jail, self._plan, **values)
        if before:
            self._ancestors[result["version"]] |= self._ancestors[before] | {before}
            self._replaced.add(before)
        return result

    def _version_at(self, path: str) -> str:
        """The file's version in the plan so far, or the empty string if there is no file."""
        with self._jail.locate_to_change(path) as location:
            if not location.kind:
                return ""
            with self._plan.examine(location) as found:
                return found.version


@contextmanager
def _blaming_change(index: int, count: int) -> Iterator[None]:
    """Have an error in the block say which of the batch's changes failed."""
    try:
        yield
    except (CarrelError, OSError) as failure:
        error = from_os_error(failure) if isinstance(failure, OSError) else failure
        raise CarrelError(
            error.code,
            f"Change {index + 1} of {count} (changes[{index}]) failed, so none was made. {error.detail}",
            error.hint,
            status=error.status,
            for_programs=error.for_programs,
            **error.extra,
            index=index,
        ) from failure


def _share_room_for_diffs(results: list[dict[str, Any]], room: int) -> None:
    """Blank the diffs from the one at which they no longer fit into `room` characters together."""
    for result in results:
        if "diff" in result:
            room -= len(result["diff"]) + len(result["short_diff"])
            if room < 0:
                result.update(_NO_DIFF, truncated=True)


def _render_batch(batch: BatchResult) -> str:
    """What each tool would say. The diffs are left out, since the model has just written them."""
    lines = [ACTIONS[result["action"]].render(result | _NO_DIFF) for result in batch["results"]]
    if batch["change_id"] is not None:
        lines.append(f'[restore_file(path=".", change_id={batch["change_id"]}) takes all of this back.]')
    return "\n".join(lines)


CHANGE_FILES = Tool(
    name="change_files",
    description="Make several changes in order, all or none. Each takes the arguments of its action's tool.",
    arguments=ChangeFiles,
    result=BatchResult,
    run=change_files,
    render=_render_batch,
    destructive=True,
    idempotent=False,
)
