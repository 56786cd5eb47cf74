"""An SVG of the rows that have a target for speed: how fast Carrel is beside each peer, on a log scale."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from benchmarks.rows import Row, number

_WIDTH = 900
_LEFT = 410
_RIGHT = 820
_TOP = 92
_STEP = 36
_INK = "#1f2328"
_GREY = "#59636e"
_GRID = "#e3e6ea"
_MET = "#2f6fb3"
_MISSED = "#d9730d"
_TICKS = (0.001, 0.01, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 10_000)
_RATIO = re.compile(r"([\d,.]+)× as (fast|long)(?: \(([\d,.]+)–([\d,.]+)\))?")
_TARGET = re.compile(r"[≤≥] ([\d.]+)×")

Scale = Callable[[float], float]


class Bar(NamedTuple):
    row: Row
    speed: float
    low: float
    high: float
    target: float


def draw(rows: Sequence[Row]) -> str:
    bars = [bar for row in rows if (bar := _bar_of(row))]
    values = [0.5, 2, *(value for bar in bars for value in (bar.low, bar.high, bar.target))]
    least = min(values) / 1.2
    most = max(values)
    bottom = _TOP + _STEP * len(bars)

    def x(value: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * math.log(value / least) / math.log(most / least), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 16}" role="img" '
        'font-family="system-ui, sans-serif" font-size="13">',
        "<title>Carrel's speed beside its peers</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        _text(16, 28, "Carrel's speed beside its peers", _INK, 'font-size="17" font-weight="600"'),
        _text(16, 49, "Right of 1× is faster. Whiskers span the rounds, and ◆ marks the target.", _GREY),
    ]
    for tick in (tick for tick in _TICKS if least <= tick <= most):
        parts.append(_line(x(tick), _TOP - 6, x(tick), bottom, _GREY if tick == 1 else _GRID))
        parts.append(_text(x(tick), _TOP - 12, f"{tick:g}×", _GREY, 'text-anchor="middle"'))
    for place, bar in enumerate(bars):
        parts += _bar_parts(bar, x, _TOP + _STEP * place + _STEP // 2)
    return "\n".join([*parts, "</svg>\n"])


def _bar_of(row: Row) -> Bar | None:
    ratio, target = _RATIO.fullmatch(row.ratio), _TARGET.fullmatch(row.target)
    if not ratio or not target:
        return None
    power = 1 if ratio[2] == "fast" else -1
    figures = (ratio[1], ratio[3] or ratio[1], ratio[4] or ratio[1], target[1])
    speed, one_end, other_end, goal = (max(float(each.replace(",", "")), 0.005) ** power for each in figures)
    return Bar(row, speed, min(one_end, other_end), max(one_end, other_end), goal)


def _bar_parts(bar: Bar, x: Scale, y: int) -> Iterator[str]:
    colour, (start, end) = _MET if bar.row.met else _MISSED, sorted((x(1), x(bar.speed)))
    yield _text(16, y - 2, bar.row.work.replace("`", ""), _INK)
    yield _text(16, y + 12, f"{bar.row.ours}; {bar.row.peer}".replace("`", ""), _GREY, 'font-size="11"')
    yield f'<rect x="{start}" y="{y - 8}" width="{max(end - start, 1):.1f}" height="16" fill="{colour}"/>'
    yield _line(x(bar.low), y, x(bar.high), y, _INK)
    yield f'<path d="M{x(bar.target)} {y - 6}l5 6l-5 6l-5 -6z" fill="{_INK}" stroke="white"/>'
    label = f"{number(bar.speed)}×" + ("" if bar.row.met else ", missed")
    yield _text(max(x(1), x(bar.high), x(bar.target)) + 10, y + 4, label, _INK)


def _text(x: float, y: float, words: str, colour: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" fill="{colour}" {attributes}>{escape(words)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1} {y1}L{x2} {y2}" stroke="{colour}"/>'
