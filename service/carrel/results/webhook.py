"""The types of the messages that the webhook posts."""

from typing import Literal

from typing_extensions import TypedDict

from carrel.results.history import ChangeInfo

ReloadReason = Literal["pruned", "restored", "purged"]


class WebhookChange(ChangeInfo):
    session_external_id: str | None


class WebhookSubject(TypedDict):
    """The workspace, with its case or else its lone session."""

    workspace_id: str
    case_id: str | None
    case_external_id: str | None
    session_id: str | None
    session_external_id: str | None


class ChangedData(WebhookSubject):
    changes: list[WebhookChange]


class ReloadData(WebhookSubject):
    reason: ReloadReason
    after: int


class WorkspaceChanged(TypedDict):
    """Some changes of one workspace, the oldest first."""

    type: Literal["workspace.changed"]
    timestamp: str
    data: ChangedData


class WorkspaceReload(TypedDict):
    """Some changes cannot be told, so list the files again. The next changes are those after `after`."""

    type: Literal["workspace.reload"]
    timestamp: str
    data: ReloadData
