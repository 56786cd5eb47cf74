"""Puts a difference into few words. `[-this-]` was taken out and `{+this+}` put in, as in git's word diff."""

from bisect import bisect_right

from carrel.text.comparing.differences import Difference
from carrel.text.comparing.paragraphs import Paragraph, Text

_OPENING_CHARS = 30
_CONTEXT_CHARS = 36
_WHOLE_UP_TO = 90  # unchanged characters, so that a short line or a table's row is not cut
_MOVED_CHARS = 60


def describe(difference: Difference, old_text: Text, new_text: Text) -> str:
    """Say where a difference is and what it is. Lines are the new text's, unless they are called old."""
    old = difference.old
    new = difference.new
    match difference.kind:
        case "added":
            return f"Added {_place(new, new_text)}:{_quoted(new)}"
        case "removed":
            return f"Removed old {_place(old, old_text)}:{_quoted(old)}"
        case "moved":
            words = (
                _marked(difference)
                if difference.is_reworded
                else _start_of(difference.new_text, _MOVED_CHARS)
            )
            was = f" (was {_labels(old)})" if _labels(old) not in ("", _labels(new)) else ""
            return f"Moved old {_place(old, old_text)}{was} to {_place(new, new_text)}: {words}"
        case "renumbered":
            count = f" ({len(new)} paragraphs)" if len(new) > 1 else ""
            return f"Renumbered from {_place(new[:1], new_text)}: {_labels(old)} → {_labels(new)}{count}"
        case "marks renumbered":
            return f"Renumbered from {_place(new[:1], new_text)}: the marks of notes, comments or tracked changes"
        case "changed":
            is_printed = old_text.is_printed or new_text.is_printed
            breaks = ", with other line breaks" if difference.has_other_breaks and not is_printed else ""
            return f"Changed {_place(new, new_text)}{breaks}: {_marked(difference)}"


def _place(paragraphs: list[Paragraph], text: Text) -> str:
    first = min(paragraph.line for paragraph in paragraphs)
    last = max(paragraph.last_line for paragraph in paragraphs)
    place = f"line {first}" if first == last else f"lines {first}-{last}"
    if len(text.pages) > 1:
        place += f", {text.page_unit} {bisect_right(text.pages, first)}"
    if any(paragraph.line in text.tracked_lines for paragraph in paragraphs):
        place += " (has tracked changes)"
    return place


def _quoted(paragraphs: list[Paragraph]) -> str:
    if len(paragraphs) == 1:
        return f" {paragraphs[0].text or '(empty)'}"
    return "".join(f"\n  {paragraph.text}" for paragraph in paragraphs)


def _labels(paragraphs: list[Paragraph]) -> str:
    labels = [paragraph.label.strip("# \t") for paragraph in paragraphs if paragraph.label]
    return f"{labels[0]} to {labels[-1]}" if len(labels) > 1 else "".join(labels)


def _marked(difference: Difference) -> str:
    """The changed words, each with a few around it, after the paragraph's first words."""
    old = difference.old_text
    new = difference.new_text
    found = difference.changed_words()
    if not found:
        return _start_of(new, _MOVED_CHARS)
    changed_chars = sum(hunk.end - hunk.start for hunk in found)
    if len(found) > 1 and 4 * changed_chars > 3 * len(old):  # the few words that stay would only confuse
        return f"[-{old}-]{{+{new}+}}"
    is_shown_whole = len(old) - changed_chars <= _WHOLE_UP_TO
    pieces = []
    shown_until = 0
    for hunk in found:
        between = old[shown_until : hunk.start]
        pieces.append(between if is_shown_whole else _ends_of(between, is_opening=shown_until == 0))
        if hunk.start < hunk.end:
            pieces.append(f"[-{old[hunk.start : hunk.end]}-]")
        if hunk.new_start < hunk.new_end:
            pieces.append(f"{{+{new[hunk.new_start : hunk.new_end]}+}}")
        shown_until = hunk.end
    rest = old[shown_until:]
    return "".join(pieces) + (rest if is_shown_whole else _start_of(rest, _CONTEXT_CHARS))


def _start_of(text: str, width: int) -> str:
    text = text.replace("\n", " ")
    if len(text) <= width:
        return text
    return (text[:width].rpartition(" ")[0] or text[:width]) + " …"


def _ends_of(text: str, *, is_opening: bool) -> str:
    width = _OPENING_CHARS if is_opening else _CONTEXT_CHARS
    if len(text) <= width + _CONTEXT_CHARS + len(" … "):
        return text
    ending = text[-_CONTEXT_CHARS:]
    return f"{_start_of(text, width)} {ending.partition(' ')[2] or ending}"
