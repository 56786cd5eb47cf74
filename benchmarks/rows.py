"""What a group reports: rows of work, our figure, a peer's, their ratio and a target."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Samples = Sequence[float]
"""One figure for each round. Two contenders' figures at one place come from the same round."""
Unit = Callable[[float], str]


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None

    @property
    def verdict(self) -> str:
        return {True: "met", False: "MISSED", None: ""}[self.met]


def number(value: float) -> str:
    """To three significant digits or, from 100 on, as a whole number."""
    if abs(value) >= 99.95:
        return f"{value:,.0f}"
    if abs(value) >= 1:
        return f"{value:#.3g}"
    return f"{value:.2f}"


def seconds(value: float) -> str:
    if value >= 1:
        return f"{number(value)} s"
    return f"{number(value * 1e3)} ms" if value >= 1e-3 else f"{number(value * 1e6)} µs"


def megabytes(value: float) -> str:
    return f"{number(value / 1e6)} MB"


def per_second(value: float) -> str:
    return f"{number(value)}/s"


def faster(work: str, ours: Samples, peer: str, theirs: Samples, target: float | None = None) -> Row:
    """Times, where ours should be at least `target` times shorter."""
    ratio, shown = _ratio(theirs, ours, "as fast")
    return Row(work, *_figures(ours, peer, theirs, seconds), shown, *_at_least(ratio, target))


def more(work: str, ours: Samples, peer: str, theirs: Samples, target: float | None = None) -> Row:
    """Rates, where ours should be at least `target` times theirs."""
    ratio, shown = _ratio(ours, theirs, "as fast")
    return Row(work, *_figures(ours, peer, theirs, per_second), shown, *_at_least(ratio, target))


def within(
    work: str, ours: Samples, peer: str, theirs: Samples, target: float | None = None, unit: Unit = seconds
) -> Row:
    """Costs, where ours should be at most `target` times theirs."""
    ratio, shown = _ratio(ours, theirs, "as long" if unit is seconds else "as much")
    verdict = ("", None) if target is None else (f"≤ {target:g}×", ratio <= target)
    return Row(work, *_figures(ours, peer, theirs, unit), shown, *verdict)


def under(work: str, value: float, unit: Unit, limit: float | None = None) -> Row:
    """A figure that has no peer."""
    if limit is None:
        return Row(work, unit(value))
    return Row(work, unit(value), target=f"< {unit(limit)}", met=value < limit)


def _figures(ours: Samples, peer: str, theirs: Samples, unit: Unit) -> tuple[str, str]:
    return unit(statistics.median(ours)), f"{peer}: {unit(statistics.median(theirs))}"


def _ratio(above: Samples, below: Samples, words: str) -> tuple[float, str]:
    """The median of the rounds' ratios, and that in words with the lowest and the highest."""
    ratios = [one / other for one, other in zip(above, below, strict=True)]
    median = statistics.median(ratios)
    spread = f" ({number(min(ratios))}–{number(max(ratios))})" if len(ratios) > 1 else ""
    return median, f"{number(median)}× {words}{spread}"


def _at_least(ratio: float, target: float | None) -> tuple[str, bool | None]:
    return ("", None) if target is None else (f"≥ {target:g}×", ratio >= target)
