"""Working out whether a tool call or an edit was completed, rejected, cancelled or failed.

Cursor's own `status` says only that a call has ended: a command that the user refused is `completed` too.
"""

from collections import defaultdict

from carrel.cursor.json_values import Object, as_object, as_text, inner_values, objects

COMPLETED = "completed"
REJECTED = "rejected"
CANCELLED = "cancelled"
ERROR = "error"

_SYNONYMS = {"aborted": CANCELLED, "canceled": CANCELLED, "failed": ERROR, "skipped": REJECTED}
# Cursor leaves `loading` and `running` on a command that went on in the background.
_NOTHING_AMISS = ("", COMPLETED, "success", "submitted", "accepted", "approved", "loading", "running")
_REFUSALS = ("skip", "rejectAndTellWhatToDoDifferently")
_FAILURES = ("failure", "error", "timeout", "spawnError", "permissionDenied")


def editor_call_status(call: Object, result: object) -> str:
    """The status of a bubble's `toolFormerData`, whose decoded result is `result`."""
    details = as_object(call.get("additionalData"))
    result_fields = as_object(result)
    review = as_object(details.get("reviewData"))
    ending = _status(call)  # how the call ended
    outcome = _status(details)  # what the tool made of it
    if outcome == REJECTED and review.get("status") == "None":
        return CANCELLED  # the user stopped the turn, and answered no prompt
    # Until the prompt is answered, its selected option is only a preset.
    was_skipped = review.get("status") == "Done" and review.get("selectedOption") in _REFUSALS
    if REJECTED in (outcome, call.get("userDecision")) or result_fields.get("rejected") is True:
        return REJECTED
    if was_skipped and outcome != "success":
        return REJECTED
    if ending in (CANCELLED, ERROR):
        return ending
    if outcome not in _NOTHING_AMISS:
        return outcome
    reason = as_text(result_fields.get("endedReason"))
    if reason.endswith("ABORTED"):
        return CANCELLED
    if reason.endswith("FAILED") or call.get("error") or _has_failing_exit_code(result_fields):
        return ERROR
    return ending


def model_result_status(part: Object, options: Object) -> str:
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
    if _has_failing_exit_code(as_object(output.get("success"))):
        return ERROR
    return COMPLETED


def unapplied_edits(record: Object) -> dict[str, dict[int, str]]:
    """The status of each edit that was rejected or cut short, by its bubble's id and its code block's position."""
    statuses: dict[str, dict[int, str]] = defaultdict(dict)
    for blocks_of_file in as_object(record.get("codeBlockData")).values():
        for block in objects(inner_values(blocks_of_file)):
            status = _status(block)
            position = block.get("codeBlockIdx", 0)
            if status in (REJECTED, CANCELLED) and isinstance(position, int):
                statuses[as_text(block.get("bubbleId"))][position] = status
    return dict(statuses)


def _status(holder: Object) -> str:
    stated = as_text(holder.get("status"))
    return _SYNONYMS.get(stated, stated)


def _has_failing_exit_code(result: Object) -> bool:
    code = result.get("exitCodeV2", result.get("exitCode"))
    return isinstance(code, int) and code != 0
