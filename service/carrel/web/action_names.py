"""What each form does, in words, for the page that holds a form until its sender has signed in again."""

_CASE = "/cases/{case_id}"
_SESSION = "/sessions/{session_id}"

ACTION_NAMES = {
    "/": {"create": "Make a new case"},
    "/account": {
        "password": "Set your password",
        "token": "Make a token for yourself",
        "revoke": "Revoke a token of yours",
    },
    "/connections": {"revoke": "End a connection"},
    "/cursor": {"undo": "Undo a move or copy of Cursor chats"},
    "/cursor/chats": {
        "preview": "Preview a move or copy of Cursor chats",
        "run": "Move or copy Cursor chats",
        "pack": "Download a pack of Cursor chats",
    },
    "/cursor/unpack": {"preview": "Preview the unpacking of Cursor chats", "run": "Unpack Cursor chats"},
    "/limit": {
        "hold": "Place a hold",
        "lift": "Lift a hold, so that history can be cleared and the files erased",
        "limits": "Change the limits",
    },
    "/oauth/authorize": {"allow": "Give an application access", "deny": "Deny an application access"},
    "/sessions": {"start": "Start a lone session"},
    "/trash": {"restore": "Restore from the trash", "purge": "Erase for good. This cannot be taken back"},
    "/user": {
        "token": "Make a token for a user",
        "password": "Set a user's password",
        "revoke": "Revoke all of a user's access",
        "remove": "Remove a user for good",
    },
    "/users": {"add": "Add a user"},
    _CASE: {
        "new-folder": "Make a folder",
        "new-file": "Start a new file",
        "rename": "Rename a file or folder",
        "to-utf8": "Convert a file to UTF-8",
        "delete": "Delete a file or folder",
        "move": "Move or copy what you selected",
        "delete-picked": "Delete what you selected",
        "save-part": "Save a file from a mail or a ZIP",
        "zip": "Download what you selected",
    },
    f"{_CASE}/checkpoint": {
        "restore": "Roll all the files back to a checkpoint",
        "fork": "Fork from a checkpoint",
    },
    f"{_CASE}/checkpoints": {"create": "Take a checkpoint"},
    f"{_CASE}/edit": {"save": "Save your text", "reread": "Read your text in another encoding"},
    f"{_CASE}/references": {"remove": "Remove a reference"},
    f"{_CASE}/references/new": {"add": "Set a reference"},
    f"{_CASE}/sessions": {"start": "Start a session"},
    f"{_CASE}/settings": {
        "rename": "Change the title or number of a case",
        "add-member": "Add a member",
        "remove-member": "Remove a member",
        "copy": "Start a new case from this one",
        "leave": "Leave a case",
        "delete": "Move a case to the trash",
    },
    f"{_CASE}/take-back": {"take-back": "Take changes back"},
    f"{_CASE}/version": {
        "restore": "Restore an earlier version of a file",
        "restore-beside": "Restore an earlier version under a new name",
    },
    f"{_SESSION}/connect": {"mint": "Make a token for an agent", "revoke": "Revoke an agent's token"},
    f"{_SESSION}/settings": {"rename": "Rename a session", "delete": "Delete a session, with its messages"},
}
"""By a screen's first route, and then by the form's action."""


def action_name(route: str, action: str) -> str:
    """The words for an action. One that the table lacks is called as its form calls it."""
    return ACTION_NAMES.get(route, {}).get(action) or action.replace("-", " ").capitalize()
