"""`run_script`: run a script on a draft of the workspace, and then make its changes as one.

The script holds no lock. Only if it has changed something does the call then take the workspace's, check that the
draft still fits, and publish it as any other plan.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from functools import partial
from typing import Any

from carrel import queues
from carrel.change.differences import list_differences
from carrel.change.plan import Plan
from carrel.change.recorder import BATCH
from carrel.errors import CarrelError, bad_argument, from_os_error
from carrel.operations.text_files import check_characters
from carrel.results.scripts import ScriptResult
from carrel.scripts.adapt import adapt
from carrel.scripts.budget import Budget, ScriptEndedError
from carrel.scripts.conflicts import fit_to_disk
from carrel.scripts.draft import Draft
from carrel.scripts.file_system import FileSystem
from carrel.scripts.functions import Functions
from carrel.scripts.hints import hint_for
from carrel.scripts.open_files import OpenFiles
from carrel.scripts.sandbox import Calls, Sandbox, ScriptError
from carrel.workspaces.access import Workspace

ToolsFor = Callable[[Draft, OpenFiles], Calls]
"""Gives the other tools as functions on a draft."""

MOST_CODE_CHARS = 100_000
_MOST_CHANGES_LISTED = 200
_OUTPUT_CHARS_IN_DETAIL = 3000
_MOST_MESSAGE_CHARS = 1000
_MOST_AT_ONCE_FOR_A_USER = 4
_BRIEF_SECONDS = 0.1
_NOT_UNDERSTOOD = (
    "Its syntax is too new or too deeply nested for Carrel to adapt, so re, strptime, enumerate and zip may have "
    "differed from Python's. Write it more plainly if it uses them."
)


def run_script(
    workspace: Workspace, tools_for: ToolsFor, code: str, *, dry_run: bool = False
) -> ScriptResult:
    """Run a script. A repeat of a request whose script changed something gets the first answer."""
    _check_code(code)
    run = partial(_run, workspace, tools_for, code, dry_run)
    if key := workspace.request_key:
        return key.once(workspace.store.db, workspace.author.caller_id, run)
    return run()


def _run(workspace: Workspace, tools_for: ToolsFor, code: str, dry_run: bool) -> ScriptResult:
    with _turn_of(workspace), closing(Draft(workspace, Budget(workspace.store.settings))) as draft:
        try:
            output = _run_on(draft, tools_for, code, workspace.store.settings.max_result_chars)
            changes = list_differences(*draft.differing_paths())
        except OSError as error:
            raise from_os_error(error) from error
        finally:
            # What it has read is only for a caller who still has access.
            if draft.budget.elapsed > _BRIEF_SECONDS:
                workspace.require_access()
        result = ScriptResult(
            output=output, changes=changes[:_MOST_CHANGES_LISTED], total_changes=len(changes), change_id=None
        )
        if remarks := draft.remarks.lines():
            result["remarks"] = remarks
        if dry_run:
            result["dry_run"] = True
        if dry_run or not changes:
            return result
        return workspace.change(BATCH, partial(_take_over, workspace, draft, code, result))


def _turn_of(workspace: Workspace) -> AbstractContextManager[None]:
    """A script that waits for a parser gives up its share of the threads, but keeps its interpreter."""
    return queues.turn(("scripts", workspace.caller.user.id), _MOST_AT_ONCE_FOR_A_USER, "another script")


def _run_on(draft: Draft, tools_for: ToolsFor, code: str, room: int) -> str:
    """Run the script to its end, and return its output."""
    open_files = OpenFiles(draft)
    file_system = FileSystem(draft, open_files)
    functions = {**Functions(draft, open_files).by_name(), **tools_for(draft, open_files)}
    sandbox = Sandbox(draft, {**functions, "use_encoding": file_system.use_encoding}, file_system.calls())
    adapted = adapt(code)
    try:
        sandbox.run(adapted.code)
        _flush_at_end(open_files)
        if not adapted.is_understood:
            draft.remarks.add("run_script", _NOT_UNDERSTOOD)
    except ScriptError as error:
        line = error.line and adapted.original_line(error.line)
        hint = error.refusal.hint if error.refusal else hint_for(error.detail, functions)
        output = _shortened("".join(sandbox.printed), room)
        raise _failed(error, line, hint, output, draft.remarks.lines()) from None
    return _shortened("".join(sandbox.printed), room)


def _flush_at_end(open_files: OpenFiles) -> None:
    try:
        open_files.flush()
    except (CarrelError, ScriptEndedError) as error:
        if isinstance(error, CarrelError) and error.code == "unavailable":
            raise
        raise ScriptError(error.detail, None, error) from None


def _take_over(
    workspace: Workspace, draft: Draft, code: str, result: ScriptResult, plan: Plan
) -> ScriptResult:
    """Under the lock: make the draft's plan the change's own."""
    workspace.require_access()
    plan.take_over(draft.plan)
    fit_to_disk(plan, draft.files_read)
    plan.recorder.script = code

    def add_change_id() -> None:
        result["change_id"] = plan.recorder.change_id

    plan.afterwards.append(add_change_id)
    return result


def _check_code(code: str) -> None:
    if len(code) > MOST_CODE_CHARS:
        raise CarrelError(
            "too_large",
            f"The script has {len(code)} characters, and the limit is {MOST_CODE_CHARS}.",
            "Put its data into a file with write_file, and read that in the script.",
            argument="code",
        )
    check_characters(code=code)
    if not code.strip():
        raise bad_argument("code", "is empty.", 'Give Python, such as print(read_text("a.pdf")[:500]).')
    if "\0" in code:
        raise bad_argument("code", "holds a NUL character.", "Write it as \\0.")


def _shortened(output: str, room: int) -> str:
    """The output, or its start and its end with a remark between them."""
    if len(output) <= room:
        return output
    start = room * 3 // 4
    end = room - start
    remark = f"[{len(output) - room} characters were left out here. Print less, or write it to a file.]"
    return f"{output[:start]}\n{remark}\n{output[-end:]}"


def _failed(error: ScriptError, line: int | None, hint: str, output: str, remarks: list[str]) -> CarrelError:
    """The error for a script that failed. Its detail tells all, since a model may be sent nothing else."""
    where = f" at line {line}" if line else ""
    message = error.detail[:_MOST_MESSAGE_CHARS]
    lines = [f"The script failed{where}, and changed nothing. {message}"]
    lines += [f"[{remark}]" for remark in remarks]
    if output:
        lines += ["It had printed:", _shortened(output, _OUTPUT_CHARS_IN_DETAIL).removesuffix("\n")]
    extra: dict[str, Any] = {"line": line, "output": output}
    if isinstance(error.refusal, CarrelError):
        extra["cause"] = error.refusal.code
    return CarrelError("script_failed", "\n".join(lines), hint, for_programs=True, **extra)
