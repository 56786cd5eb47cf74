"""What a tool is, and the one way to call it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import ValidationError

from carrel.change.plan import Plan
from carrel.errors import CarrelError, quoted
from carrel.tools.arguments import Arguments
from carrel.tools.former_names import minding_former_names
from carrel.workspaces.access import Workspace

Result = Mapping[str, Any]
Lane = Literal["read", "write", "search"]
"""Doors give each lane its own threads, so that slow searches and waiting writes never starve reads."""

_LARGEST_COUNT = 1 << 53


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[Arguments]
    result: type
    run: Callable[..., Result]
    """Takes the workspace, and the arguments by name."""
    render: Callable[[Any], str]
    """The result as the text that a model reads."""
    lane: Lane = "write"
    destructive: bool = False
    idempotent: bool = True

    @property
    def read_only(self) -> bool:
        return self.lane != "write"

    def call(self, workspace: Workspace, given: Any) -> Result:
        return self.run(workspace, **self.parse_for(workspace, given))

    def parse_for(self, workspace: Workspace, given: Any) -> dict[str, Any]:
        """A caller who may not use the tool is told that first."""
        if not self.read_only:
            workspace.caller.require_writable()
        return self.parse(given)

    def parse(self, given: Any) -> dict[str, Any]:
        """Every argument by name, with the defaults filled in."""
        try:
            parsed = self.arguments.model_validate(given)
        except ValidationError as error:
            raise self._invalid(error) from None
        return {
            name: min(value, _LARGEST_COUNT) if type(value) is int else value
            for name, value in vars(parsed).items()
        }

    def _invalid(self, error: ValidationError) -> CarrelError:
        fields = self.arguments.model_fields
        takes = ", ".join(
            name if field.is_required() else f"{name} (optional)" for name, field in fields.items()
        )
        return CarrelError("invalid_argument", explain(error.errors()), f"{self.name} takes: {takes}.")


def explain(faults: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's faults in a sentence or a few. The values are left out: they may be huge."""
    sentences = []
    for fault in faults[:5]:
        name = quoted(".".join(map(str, fault["loc"])), 80) if fault["loc"] else "The arguments"
        known = {
            "missing": f"{name} is required.",
            "extra_forbidden": f"{name} is not an argument.",
            "model_type": f"{name} must be a JSON object.",
        }
        sentences.append(known.get(fault["type"], f"{name}: {fault['msg']}."))
    return " ".join(sentences)


def reads(function: Callable[..., Result]) -> Callable[..., Result]:
    def run(workspace: Workspace, **values: Any) -> Result:
        with workspace.open() as jail:
            return function(jail, **values)

    return run


@dataclass(frozen=True)
class Changes:
    """Runs one of the `operations` as a change of its own. A batch runs the `function` within its one."""

    action: str
    function: Callable[..., Result]

    def __call__(self, workspace: Workspace, **values: Any) -> Result:
        def work(plan: Plan) -> Result:
            result = self.function(minding_former_names(plan), plan, **values)
            plan.complete_version(result)
            return result

        return workspace.change(self.action, work)
