"""Helps a person to check a guessed encoding, and to correct it in a text that they have already typed in."""

import re

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_MOST_SAMPLES = 8
_CHARS_BEFORE = 30
_SAMPLE_CHARS = 90


def samples_of(text: str) -> list[str]:
    """A few stretches of a text that depend on its encoding. Each has a character that the earlier ones lack."""
    samples: list[str] = []
    shown: set[str] = set()
    for run in _NOT_ASCII.finditer(text):
        if shown.issuperset(run[0]):
            continue
        lead = text[max(run.start() - _CHARS_BEFORE, 0) : run.start()].rpartition("\n")[2]
        sample = lead + text[run.start() : run.start() + _SAMPLE_CHARS].partition("\n")[0]
        samples.append(sample)
        shown.update(sample)
        if len(samples) == _MOST_SAMPLES:
            break
    return samples


def reread(typed: str, misread: str, right: str) -> str:
    """Put right what `typed` has kept of `misread`, which is the file `right` in the wrong encoding.

    A line that was not touched is replaced whole. In the others, each misread run of characters is.
    """
    lines = dict(zip(misread.split("\n"), right.split("\n"), strict=False))
    runs: dict[str, str] = {}
    for misread_line, right_line in lines.items():
        misread_runs = _NOT_ASCII.findall(misread_line)
        right_runs = _NOT_ASCII.findall(right_line)
        if len(misread_runs) == len(right_runs):
            runs.update(zip(misread_runs, right_runs, strict=True))

    def corrected(line: str) -> str:
        if line in lines:
            return lines[line]
        return _NOT_ASCII.sub(lambda run: runs.get(run[0], run[0]), line)

    return "\n".join(map(corrected, typed.split("\n")))
