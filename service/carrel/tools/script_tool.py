"""The tool `run_script`: its arguments, and the text that a model reads. The work is in `carrel/scripts/`."""

from collections.abc import Sequence
from functools import partial

from carrel.errors import CarrelError
from carrel.results.scripts import ScriptResult
from carrel.tools.arguments import Arguments
from carrel.tools.name_escapes import escape
from carrel.tools.tool import Tool
from carrel.workspaces.access import Workspace

NAME = "run_script"

_MOST_CHANGES_NAMED = 40
_DESCRIPTION = """\
Run Python in the workspace, to compute over files or do many steps at once. Returns what it prints. \
Changes are all or nothing. No variables are kept.
open, os, pathlib, glob, shutil, csv, json, re, datetime, decimal, statistics, collections and email work. \
No pandas, openpyxl, docx or other packages, no network.
Without import:
read_text(path): all text of any file or document.
read_table(path, sheet=None, all_rows=False): a CSV or workbook as lists, header first, typed, None for empty. \
all_rows keeps titles and empty rows, so rows[i] is row i+1.
write_table(path, rows or {sheet: rows}, formats={"C": "0%"}): .xlsx or .csv. \
Write back to sort, add or delete rows or columns; styles stay.
set_cells(path, {"B5": 900}, sheet=None): edit cells; None clears.
formula("SUM(B2:B4)"): a value for those two.
The other tools, unpaged, returning dicts: write_file("a.docx", markdown), \
list_files(path, recursive=True)["entries"] (path, type, size), \
search_files(pattern)["matches"] (path, line, text)."""


class RunScript(Arguments):
    code: str
    dry_run: bool = False


def script_tool(others: Sequence[Tool]) -> Tool:
    """The tool, whose scripts have the `others` as functions."""
    return Tool(
        name=NAME,
        description=_DESCRIPTION,
        arguments=RunScript,
        result=ScriptResult,
        run=partial(_run_script, others),
        render=_render,
        thread_pool="script",
        destructive=True,
        idempotent=False,
    )


def _run_script(others: Sequence[Tool], workspace: Workspace, code: str, dry_run: bool) -> ScriptResult:
    if not workspace.store.settings.scripts:
        raise CarrelError(
            "unknown_tool", f"There is no tool {NAME!r}.", "The operator has turned scripts off."
        )
    # Here, so that a server which runs no script never loads the interpreter.
    from carrel.scripts.run import run_script
    from carrel.tools.script_functions import tool_functions

    return run_script(workspace, partial(tool_functions, others), code, dry_run=dry_run)


def _render(result: ScriptResult) -> str:
    lines = [result["output"].removesuffix("\n")] if result["output"] else []
    lines += [f"[{remark}]" for remark in result.get("remarks", ())]
    named = result["changes"][:_MOST_CHANGES_NAMED]
    lines += [f"[{change['change']} {escape(change['path'])}]" for change in named]
    if unnamed := result["total_changes"] - len(named):
        lines.append(f"[And {unnamed} more changes.]")
    if "dry_run" in result:
        lines.append("[This was a dry run. Nothing was changed.]")
    if result["change_id"] is not None:
        lines.append(f"[change_id {result['change_id']}]")
    return "\n".join(lines) or "[It printed nothing, and changed nothing.]"
