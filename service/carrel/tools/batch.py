"""`change_files`: several of the single tools' changes, as one."""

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
from carrel.jail import Jail
from carrel.operations.write import write_file
from carrel.results.changes import BatchResult, WriteResult
from carrel.tools import change_tools
from carrel.tools.arguments import Arguments
from carrel.tools.former_names import minding_former_names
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
    """One flat object, since not every provider takes a union. The single tools explain the arguments."""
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


class _Change(NamedTuple):
    action: Action
    function: Callable[..., Any]
    values: dict[str, Any]


def change_files(workspace: Workspace, changes: list[Any]) -> BatchResult:
    settings = workspace.store.settings
    _check_count(len(changes), settings.max_batch_changes)
    parsed = []
    for index, given in enumerate(changes):
        with _naming(index, len(changes)):
            parsed.append(_parse(given))
    return workspace.change(BATCH, partial(_plan_all, parsed))


def _plan_all(changes: list[_Change], plan: Plan) -> BatchResult:
    jail = minding_former_names(plan)
    versions = _Versions() if any(change.values.get("expected_version") for change in changes) else None
    batch = BatchResult(results=[], change_id=None)
    for index, change in enumerate(changes):
        with _naming(index, len(changes)):
            make = partial(change.function, jail, plan)
            made = versions.make(jail, plan, make, change.values) if versions else make(**change.values)
        result = {"action": change.action, **made}
        plan.complete_version(result)
        batch["results"].append(result)
    _share_room_for_diffs(batch["results"], plan.jail.settings.max_result_chars)

    def add_change_id() -> None:
        batch["change_id"] = plan.journal.change_id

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


def _parse(given: Any) -> _Change:
    action = given.get("action") if isinstance(given, dict) else None
    if not isinstance(action, str) or action not in ACTIONS:
        hint = f'Each change is an object, whose "action" is one of {", ".join(ACTIONS)}.'
        raise bad_argument("action", "is missing or unknown.", hint)
    tool = ACTIONS[action]
    # In the flat schema a model may fill in the other actions' arguments too, and in strict mode it must.
    arguments = {
        name: value
        for name, value in given.items()
        if name != "action"
        and value is not None
        and (name in tool.arguments.model_fields or value not in ("", _DEFAULTS.get(name)))
    }
    assert isinstance(tool.run, Changes)
    if action != "write" or given.get("overwrite") in (None, ""):
        return _Change(action, tool.run.function, tool.parse(arguments))
    # The flat schema offers a write both `overwrite` and `mode`. The one that keeps the file wins.
    arguments.pop("overwrite", None)
    values = tool.parse(arguments)
    if not _parse_overwrite(given["overwrite"]) and values["mode"] != "append":
        return _Change(action, _write_if_new, values)
    return _Change(action, tool.run.function, values)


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


class _Versions:
    """A caller cannot know the versions between its changes, so the one that it read stands for them."""

    def __init__(self) -> None:
        self._read_as: defaultdict[str, set[str]] = defaultdict(set)

    def make(self, jail: Jail, plan: Plan, make: Callable[..., Any], values: dict[str, Any]) -> Any:
        if "expected_version" not in values:
            return make(**values)
        before = ""
        with jail.locate_to_change(values["path"]) as location:
            if location.kind:
                with plan.examine(location) as found:
                    before = found.version
        if (values["expected_version"] or "").strip('"') in self._read_as[before]:
            values = values | {"expected_version": before}
        result = make(**values)
        if before:
            self._read_as[result["version"]] |= self._read_as[before] | {before}
        return result


@contextmanager
def _naming(index: int, count: int) -> Iterator[None]:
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
    for result in results:
        if "diff" in result:
            room -= len(result["diff"]) + len(result["short_diff"])
            if room < 0:
                result.update(_NO_DIFF, truncated=True)


def _made(result: BatchResult) -> str:
    """What each tool would say. The diffs are left out: the model has just written them."""
    lines = [ACTIONS[each["action"]].render(each | _NO_DIFF) for each in result["results"]]
    if result["change_id"] is not None:
        lines.append(f'[restore_file(path=".", change_id={result["change_id"]}) takes all of this back.]')
    return "\n".join(lines)


CHANGE_FILES = Tool(
    "change_files",
    "Make several changes in order, all or none. Each takes the arguments of its action's tool.",
    ChangeFiles,
    BatchResult,
    change_files,
    _made,
    destructive=True,
    idempotent=False,
)
