"""What became of a tool call or an edit.

Cursor's own `status` says only that a call has ended: a command that the user refused is `completed` too.
"""

from collections import defaultdict

from carrel.cursor.json_values import Object, as_list, as_object, as_text, objects

COMPLETED, REJECTED, CANCELLED, ERROR = "completed", "rejected", "cancelled", "error"

_SYNONYMS = {"aborted": CANCELLED, "canceled": CANCELLED, "failed": ERROR, "skipped": REJECTED}
# Cursor leaves `loading` and `running` on a command that went on in the background.
_NOTHING_AMISS = ("", COMPLETED, "success", "submitted", "accepted", "approved", "loading", "running")
_REFUSALS = ("skip", "rejectAndTellWhatToDoDifferently")
_FAILURES = ("failure", "error", "timeout", "spawnError", "permissionDenied")


def of_editor_call(call: Object, result: object) -> str:
    """The status of a bubble's `toolFormerData`, whose decoded result is `result`."""
    details, fields = as_object(call.get("additionalData")), as_object(result)
    review = as_object(details.get("reviewData"))
    ending, outcome = _status(call), _status(details)
    if outcome == REJECTED and review.get("status") == "None":
        return CANCELLED  # the user stopped the turn, and answered no prompt
    # Until the prompt is answered, its selected option is only a preset.
    was_skipped = review.get("status") == "Done" and review.get("selectedOption") in _REFUSALS
    if REJECTED in (outcome, call.get("userDecision")) or fields.get("rejected") is True:
        return REJECTED
    if was_skipped and outcome != "success":
        return REJECTED
    if ending in (CANCELLED, ERROR):
        return ending
    if outcome not in _NOTHING_AMISS:
        return outcome
    reason = as_text(fields.get("endedReason"))
    if reason.endswith("ABORTED"):
        return CANCELLED
    if reason.endswith("FAILED") or call.get("error") or _has_exit_code(fields):
        return ERROR
    return ending


def of_model_result(part: Object, options: Object) -> str:
    """The status of a tool's result as it went to a model. `options` are what Cursor noted beside it."""
    noted = as_object(options.get("highLevelToolCallResult"))
    output = as_object(noted.get("output"))
    if "rejected" in output:
        return REJECTED
    if as_object(output.get("failure")).get("aborted"):
        return CANCELLED
    is_flagged = noted.get("isError") or part.get("isError") or part.get("is_error")
    if is_flagged or any(kind in output for kind in _FAILURES):
        return ERROR
    return ERROR if _has_exit_code(as_object(output.get("success"))) else COMPLETED


def unapplied_edits(record: Object) -> dict[str, dict[int, str]]:
    """The edits that were rejected in review or cut short: by message, each code block's place and status."""
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for of_file in as_object(record.get("codeBlockData")).values():
        blocks = as_list(of_file) or list(as_object(of_file).values())
        for block in objects(blocks):
            status, position = _status(block), block.get("codeBlockIdx", 0)
            if status in (REJECTED, CANCELLED) and isinstance(position, int):
                found[as_text(block.get("bubbleId"))][position] = status
    return dict(found)


def _status(holder: Object) -> str:
    stated = as_text(holder.get("status"))
    return _SYNONYMS.get(stated, stated)


def _has_exit_code(result: Object) -> bool:
    """Whether a command ended with a code other than 0."""
    code = result.get("exitCodeV2", result.get("exitCode"))
    return isinstance(code, int) and code != 0
