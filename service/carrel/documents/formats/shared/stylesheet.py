"""Reads a web page's own `<style>` elements, for the few CSS properties that change what the text means.

Those hide, strike or raise text, or number a list. Only selectors of one tag, class or id count, and none
within `@media`. Word and Google Docs write no others.
"""

import re

_STYLE_ELEMENT = re.compile(r"<style\b([^>]*)>(.*?)(?:</style|\Z)", re.IGNORECASE | re.DOTALL)
_IGNORED = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->|@(?:import|charset)[^;]*;", re.DOTALL)
_SIMPLE_SELECTOR = re.compile(r"[\w-]*(?:[.#][\w-]+)?")
_TAG_CLASS_OR_ID = re.compile(r"[.#]?[\w-]+")
_VISIBILITY_PROPERTIES = {"display", "visibility"}
_DECLARATION = re.compile(
    r"(?<![\w-])(display|visibility|text-decoration|vertical-align|list-style)[\w-]*\s*:([^;]*)"
)

CssProperties = dict[str, str]


class Stylesheet:
    """The rules of one page."""

    def __init__(self, page: str) -> None:
        self._rules: dict[str, CssProperties] = {}
        self._sometimes_shown = {"html", "body"}  # by a script, or by a rule that does not count
        for attributes, sheet in _STYLE_ELEMENT.findall(page):
            if "print" not in attributes:
                self._read_sheet(_IGNORED.sub("", sheet))
        # What is hidden only at times is not marked as hidden.
        for selector, properties in self._rules.items():
            names = _TAG_CLASS_OR_ID.findall(selector)
            if names and names[-1] in self._sometimes_shown:
                for name in _VISIBILITY_PROPERTIES:
                    properties.pop(name, None)

    def properties_of(self, tag: str, attributes: dict[str, str | None]) -> CssProperties:
        """Return an element's properties, from the rules and then from its own `style`."""
        properties: CssProperties = {}
        if self._rules:
            classes = [f".{name}" for name in (attributes.get("class") or "").split()]
            tag_with_classes = [tag + name for name in classes]
            for selector in (tag, *classes, *tag_with_classes, f"#{attributes.get('id')}"):
                properties |= self._rules.get(selector.lower(), {})
        if own_style := attributes.get("style"):
            properties |= _parse_declarations(own_style)
        return properties

    def _read_sheet(self, sheet: str) -> None:
        open_blocks = 0
        for rule in sheet.lower().split("}"):
            *heads, body = rule.split("{")  # `@media … { p { …` has two heads
            if heads:
                is_nested = open_blocks > 0 or len(heads) > 1
                self._add_rule(heads[-1], _parse_declarations(body), is_nested)
            open_blocks = max(open_blocks + len(heads) - 1, 0)

    def _add_rule(self, selectors: str, properties: CssProperties, is_nested: bool) -> None:
        if not properties:
            return
        for selector in map(str.strip, selectors.split(",")):
            if not is_nested and _SIMPLE_SELECTOR.fullmatch(selector):
                self._rules[selector] = self._rules.get(selector, {}) | properties
            elif properties.keys() & _VISIBILITY_PROPERTIES and not hides(properties):
                self._sometimes_shown.update(_TAG_CLASS_OR_ID.findall(selector))


def hides(properties: CssProperties) -> bool:
    """Whether an element with these properties is not shown."""
    return "none" in properties.get("display", "") or "hidden" in properties.get("visibility", "")


def _parse_declarations(style: str) -> CssProperties:
    return dict(_DECLARATION.findall(style.lower()))
