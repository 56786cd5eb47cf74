"""What a tool is, and the one way to call it. To write one, copy an example.

A tool that reads is given a `Jail`, which turns the caller's paths into files of the workspace. (For a file's text,
also a document's, call `files.read_lines.read_file(jail, path)`.)

    from carrel.jail import Jail
    from carrel.tools.arguments import Arguments, Path
    from carrel.tools.tool import Changes, Tool, reads

    class OnePath(Arguments):
        path: Path

    def file_size(jail: Jail, path: str) -> SizeResult:  # a `TypedDict` that you add to `carrel/results/`
        with jail.locate(path) as location, location.open_file() as file:
            return SizeResult(path=location.path, size=file.stat.st_size)

    FILE_SIZE = Tool(
        name="file_size",
        description="Give a file's size.",
        arguments=OnePath,
        result=SizeResult,
        run=reads(file_size),
        render=lambda result: f"{result['size']} bytes.",
        thread_pool="read",
    )

A tool that changes files is also given a `Plan`, to which it adds with the functions of `carrel/operations/`.
When it returns, the plan is carried out whole and recorded in the history. If it raises, nothing changes.
Such a tool reads through `plan.examine`, and calls `plan.rely_on` for each file that its result is made from.

    from carrel.change.plan import Plan
    from carrel.operations.save import save_text
    from carrel.operations.text_files import decode_reversibly
    from carrel.results.changes import WriteResult
    from carrel.tools.name_escapes import escape

    def expand_tabs(jail: Jail, plan: Plan, path: str) -> WriteResult:
        with jail.locate_to_change(path) as location:
            if location.require() != "file":
                raise location.not_a_file(location.kind)
            with plan.examine(location) as old:
                plan.rely_on(old)  # if another program saves it meanwhile, the call is refused
                text, encoding = decode_reversibly(jail, old)
                result, _ = save_text(jail, plan, location.path, old, text.expandtabs(4), encoding, was=text)
        return result

    EXPAND_TABS = Tool(
        name="expand_tabs",
        description="Turn a file's tabs into spaces.",
        arguments=OnePath,
        result=WriteResult,
        run=Changes("edit", expand_tabs),
        render=lambda result: f"Expanded the tabs of {escape(result['path'])}.",
        destructive=True,
    )

To refuse a call, raise a `CarrelError`. `FILE_SIZE.call(workspace, {"path": "a.txt"})` runs a tool, with no server.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError

from carrel.change.plan import Plan
from carrel.errors import CarrelError, quoted
from carrel.tools.arguments import Arguments
from carrel.tools.former_names import view_with_former_names
from carrel.workspaces.access import Workspace

ToolResult = Mapping[str, Any]
ThreadPoolName = Literal["read", "write", "search", "script"]
"""The name of one of a server's thread pools. There are four, so that no kind of work starves another."""

_LARGEST_COUNT = 1 << 53
_MOST_FAULTS_EXPLAINED = 5


@dataclass(frozen=True, kw_only=True)
class Tool:
    """One tool: what a model is told of it, the function that does its work, and how its result is put in words."""

    name: str
    description: str
    """Models are sent this with every request, so keep it short."""
    arguments: type[Arguments]
    result: type
    """The `TypedDict` that `run` returns."""
    run: Callable[..., ToolResult]
    """Takes the workspace, and the arguments by name. `reads` and `Changes` make one from a plainer function."""
    render: Callable[[Any], str]
    """Turns the result into the text that a model reads."""
    thread_pool: ThreadPoolName = "write"
    """The thread pool that runs it: "write" if it changes anything, "search" if it reads at length, else "read"."""
    destructive: bool = False
    """Tells MCP clients that it may replace or delete something."""
    idempotent: bool = True
    """Tells MCP clients that the same call again changes nothing more."""

    @property
    def read_only(self) -> bool:
        """Whether it never changes anything."""
        return self.thread_pool in ("read", "search")

    @property
    def needs_write_access(self) -> bool:
        """Whether a read-only token is refused outright. It may run a script, which fails if it writes."""
        return self.thread_pool == "write"

    def call(self, workspace: Workspace, given: Any) -> ToolResult:
        """Check the arguments that a caller gave, and run the tool."""
        return self.run(workspace, **self.parse_for(workspace, given))

    def parse_for(self, workspace: Workspace, given: Any) -> dict[str, Any]:
        """As `parse`, but a caller who may not use the tool is told that first."""
        if self.needs_write_access:
            workspace.caller.require_writable()
        return self.parse(given)

    def parse(self, given: Any) -> dict[str, Any]:
        """Check the arguments, and return each by name, with the defaults filled in and huge numbers capped."""
        try:
            parsed = self.arguments.model_validate(given)
        except ValidationError as error:
            raise self._invalid_arguments(error) from None
        return {
            name: min(value, _LARGEST_COUNT) if type(value) is int else value
            for name, value in vars(parsed).items()
        }

    def _invalid_arguments(self, error: ValidationError) -> CarrelError:
        fields = self.arguments.model_fields
        takes = ", ".join(
            name if field.is_required() else f"{name} (optional)" for name, field in fields.items()
        )
        return CarrelError(
            "invalid_argument", describe_faults(error.errors()), f"{self.name} takes: {takes}."
        )


def reads(function: Callable[..., ToolResult]) -> Callable[..., ToolResult]:
    """Make the `run` of a reading tool from `function(jail, **arguments)`."""

    def run(workspace: Workspace, **values: Any) -> ToolResult:
        with workspace.open() as jail:
            return function(jail, **values)

    return run


@dataclass(frozen=True)
class Changes:
    """The `run` of a changing tool, made from `function(jail, plan, **arguments)`.

    Each call is a change of its own. A batch takes out `function`, to run several on one plan.
    """

    action: str
    """What the history calls the change. Use one that it knows, such as "write", "edit", "delete" or "move"."""
    function: Callable[..., ToolResult]

    def __call__(self, workspace: Workspace, **values: Any) -> ToolResult:
        def work(plan: Plan) -> ToolResult:
            result = self.function(view_with_former_names(plan), plan, **values)
            plan.complete_version(result)
            return result

        return workspace.change(self.action, work)


def describe_faults(faults: Sequence[Mapping[str, Any]]) -> str:
    """Put the faults that pydantic found into a few sentences. The values are left out, since they may be huge."""
    sentences = []
    for fault in faults[:_MOST_FAULTS_EXPLAINED]:
        location = ".".join(map(str, fault["loc"]))
        name = quoted(location, 80) if fault["loc"] else "The arguments"
        known = {
            "missing": f"{name} is required.",
            "extra_forbidden": f"{name} is not an argument.",
            "model_type": f"{name} must be a JSON object.",
        }
        sentences.append(known.get(fault["type"], f"{name}: {fault['msg']}."))
    return " ".join(sentences)
