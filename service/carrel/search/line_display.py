"""Cutting the lines that a match shows out of a block of UTF-8. Each is shortened to `width` characters."""

from carrel.files.regex import line_end

_MOST_CHARACTER_BYTES = 4


def shown_line(text: bytes, start: int, focus: int, end: int, width: int) -> str:
    """The line from `start` to `end` or, if it is too long, the part around `focus`, with `…` where it was cut."""
    if end - start <= width:
        return text[start:end].decode(errors="ignore")
    while start < focus < end and _is_continuation_byte(text[focus]):
        focus -= 1
    reach = _MOST_CHARACTER_BYTES * (width + 2)
    left = text[max(start, focus - reach) : focus].decode(errors="ignore")
    right = text[focus : min(end, focus + reach)].decode(errors="ignore")
    line = left + right
    first = max(
        min(len(left) - width // 4, len(line) - width), 0
    )  # a quarter of the window is before the focus
    window = line[first : first + width]
    if first > 0:
        window = "…" + window
    if first + width < len(line):
        window += "…"
    return window


def first_lines(text: bytes, start: int, count: int, width: int) -> list[str]:
    """Up to `count` lines from the offset `start` on."""
    lines: list[str] = []
    while start < len(text) and len(lines) < count:
        end = line_end(text, start)
        lines.append(shown_line(text, start, start, end, width))
        start = end + 1
    return lines


def last_lines(text: bytes, end: int, count: int, width: int) -> list[str]:
    """Up to `count` lines before the offset `end`, which is just behind a line feed. A long one shows its end."""
    lines: list[str] = []
    while end > 0 and len(lines) < count:
        start = text.rfind(b"\n", 0, end - 1) + 1
        lines.append(shown_line(text, start, end - 1, end - 1, width))
        end = start
    lines.reverse()
    return lines


def _is_continuation_byte(byte: int) -> bool:
    return byte & 0xC0 == 0x80
