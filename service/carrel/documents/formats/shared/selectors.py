"""CSS selectors of tags, classes and ids, one within or directly within another, such as `div.body > p.old`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_STEP = r"(?:\*|[\w-]+|[.#][\w-]+)(?:[.#][\w-]+)*"
_STEP_OR_CHILD = re.compile(rf"{_STEP}|>")
NAME = re.compile(r"[.#]?[\w-]+")
"""A tag, a `.class` or an `#id`."""

Names = frozenset[str]
"""All that an element is called, or that one step of a selector asks for."""


class _Step(NamedTuple):
    names: Names
    is_parent: bool
    """It must be the parent of the step after it, and not just any ancestor."""


class Selector(NamedTuple):
    subject: Names
    """What the selected element itself must be called."""
    ancestors: tuple[_Step, ...]
    """From the innermost."""
    specificity: tuple[int, int, int]

    @classmethod
    def parse(cls, text: str) -> "Selector | None":
        """Parse a selector. None if it asks about more, such as attributes or neighbours."""
        words = text.replace(">", " > ").split()
        if not words or words[-1] == ">" or not all(map(_STEP_OR_CHILD.fullmatch, words)):
            return None
        steps = []
        is_parent = False
        for word in reversed(words):
            if word != ">":
                steps.append(_Step(frozenset(NAME.findall(word)), is_parent))
            is_parent = word == ">"
        ids = text.count("#")
        classes = text.count(".")
        tags = len(NAME.findall(text)) - ids - classes
        return cls(steps[0].names, tuple(steps[1:]), (ids, classes, tags))

    def matches(self, names: Names, ancestors: Iterable[Names]) -> bool:
        """Whether it selects an element. Its `ancestors` come from the innermost."""
        if not self.subject <= names:
            return False
        waiting = {0}  # each way of matching so far, as the index of the step that it needs next
        for ancestor in ancestors:
            if len(self.ancestors) in waiting or not waiting:
                break
            advanced = {index + 1 for index in waiting if self.ancestors[index].names <= ancestor}
            waiting = advanced | {index for index in waiting if not self.ancestors[index].is_parent}
        return len(self.ancestors) in waiting


def names_of(tag: str, attributes: dict[str, str | None]) -> Names:
    """All that a selector may call an element."""
    names = [tag, *(f".{name}" for name in (attributes.get("class") or "").lower().split())]
    if element_id := attributes.get("id"):
        names.append(f"#{element_id.lower()}")
    return frozenset(names)
