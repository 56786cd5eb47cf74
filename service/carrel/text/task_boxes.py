"""The boxes that start the items of a task list in Markdown, as the web page and made documents show them."""

_BOXES = {"[ ] ": "☐ ", "[x] ": "☑ ", "[X] ": "☑ "}


def with_task_box(item: str) -> str:
    """The text of a list's item, with a box in place of the `[ ]` or `[x]` that it may start with."""
    for typed, box in _BOXES.items():
        if item.startswith(typed):
            return box + item.removeprefix(typed)
    return item
