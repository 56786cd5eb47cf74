"""Write docs/reference.md from the code: `python -m checks.reference`. A test fails when it is stale."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import ByteSize

from carrel.cli.main import COMMANDS, load_command
from carrel.errors import CODES
from carrel.settings import Settings
from carrel.tools.registry import TOOLS
from carrel.tools.tool import Tool

PAGE = Path(__file__).parent.parent / "docs/reference.md"


def page() -> str:
    parts = [
        "# Reference",
        "Generated from the code by `python -m checks.reference`.",
        "## Tools",
        "An unknown argument is an error, and `null` means the default. A result that was cut has `truncated: true`\n"
        "and a `next_cursor` to pass as `cursor`.",
        *(part for tool in TOOLS.values() for part in _tool(tool)),
        "## Errors",
        _table(("status", "code", "meaning"), _errors()),
        "## Settings",
        "Environment variables. A size may have a unit, as in `512MiB`. Clients read `CARREL_URL` and `CARREL_TOKEN`.",
        _table(("variable", "default", "meaning"), _settings()),
        "## Commands",
        "Each has `--help` with an example. Exit 0 is success, 1 a failure (also a partial one) and 2 wrong usage.\n"
        "With `--json`, stdout is one JSON object: the report, or the error.",
        _table(("command", "options", "job"), (_command(*each) for each in commands())),
    ]
    return "\n\n".join(parts) + "\n"


def commands() -> Iterator[tuple[str, Any]]:
    """Every command that can be run, with its words."""
    groups = [(name, load_command(name)) for name in COMMANDS]
    for name, command in groups:
        inner = getattr(command, "commands", {})
        yield from ((f"{name} {word}", each) for word, each in inner.items()) if inner else [(name, command)]


def _tool(tool: Tool) -> Iterator[str]:
    fields = tool.arguments.model_fields
    rows = [
        (f"`{name}`", "required" if field.is_required() else _default(field.default), field.description or "")
        for name, field in fields.items()
    ]
    yield f"### {tool.name}"
    yield f"{tool.description} Returns {', '.join(f'`{key}`' for key in tool.result.__annotations__)}."
    yield _table(("argument", "default", "note"), rows)


def _errors() -> Iterator[Sequence[str]]:
    for name, code in sorted(CODES.items(), key=lambda item: item[1].status):
        yield str(code.status), f"`{name}`", code.meaning


def _settings() -> Iterator[Sequence[str]]:
    for name, field in Settings.model_fields.items():
        yield (
            f"`CARREL_{name.upper()}`",
            "" if field.default_factory else _default(field.default),
            field.description or "",
        )


def _command(words: str, command: Any) -> Sequence[str]:
    options = [f"`{each.opts[0]}`" for each in command.params if each.opts[0].startswith("-")]
    return f"`carrel {words}`", " ".join(options), " ".join(command.help.split("\n\n")[0].split())


def _default(value: object) -> str:
    if isinstance(value, ByteSize):
        return value.human_readable(separator=" ").replace(".0", "")
    return "" if value in (None, "") else f"`{json.dumps(value)}`"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [
        " | ".join(cell.replace("|", "\\|") for cell in row) for row in (head, ["---"] * len(head), *rows)
    ]
    return "\n".join(f"| {line} |" for line in lines)


if __name__ == "__main__":
    PAGE.write_text(page())
