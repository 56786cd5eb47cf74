"""The looks that a page's own style sheets give its elements, as far as they change what the text means."""

import re

_SHEET = re.compile(r"<style\b([^>]*)>(.*?)(?:</style|\Z)", re.IGNORECASE | re.DOTALL)
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->|@(?:import|charset)[^;]*;", re.DOTALL)
_SIMPLE = re.compile(r"[\w-]*(?:[.#][\w-]+)?")
_NAME = re.compile(r"[.#]?[\w-]+")
_OF_SHOWING = {"display", "visibility"}
_DECLARATION = re.compile(
    r"(?<![\w-])(display|visibility|text-decoration|vertical-align|list-style)[\w-]*\s*:([^;]*)"
)

Looks = dict[str, str]


class Stylesheet:
    """Only selectors of one tag, class or id count, and none in `@media`. Word and Google Docs write no others."""

    def __init__(self, page: str) -> None:
        self._rules: dict[str, Looks] = {}
        self._shown_at_times = {"html", "body"}  # by a script, or by a rule that does not count
        for attributes, sheet in _SHEET.findall(page):
            if "print" not in attributes:
                self._read(_COMMENT.sub("", sheet))
        for selector, looks in self._rules.items():
            if self._shown_at_times.intersection(_NAME.findall(selector)[-1:]):
                self._rules[selector] = {name: looks[name] for name in looks.keys() - _OF_SHOWING}

    def looks_of(self, tag: str, attributes: dict[str, str | None]) -> Looks:
        looks: Looks = {}
        if self._rules:
            names = [f".{name}" for name in (attributes.get("class") or "").split()]
            for selector in (tag, *names, *(tag + name for name in names), f"#{attributes.get('id')}"):
                looks |= self._rules.get(selector.lower(), {})
        own = attributes.get("style")
        return looks | _declared(own) if own else looks

    def _read(self, sheet: str) -> None:
        depth = 0
        for rule in sheet.lower().split("}"):
            *heads, body = rule.split("{")
            looks = _declared(body) if heads else {}
            for selector in map(str.strip, heads[-1].split(",")) if looks else ():
                if not depth and len(heads) == 1 and _SIMPLE.fullmatch(selector):
                    self._rules[selector] = self._rules.get(selector, {}) | looks
                elif looks.keys() & _OF_SHOWING and not hides(looks):
                    self._shown_at_times.update(_NAME.findall(selector))
            depth = max(depth + len(heads) - 1, 0)


def _declared(style: str) -> Looks:
    return dict(_DECLARATION.findall(style.lower()))


def hides(looks: Looks) -> bool:
    return "none" in looks.get("display", "") or "hidden" in looks.get("visibility", "")
