"""Reads a web page's style sheets, for the few CSS properties that change what the text means.

Those hide, strike or raise text, or number a list. The selectors that count are those of `selectors.py`, and none
under a condition of `@media`. Where a sheet or a rule that does not count may hide or strike text, `gaps` says so.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from carrel.documents.formats.shared.selectors import NAME, Names, Selector

_SHEET = re.compile(
    r"<style\b(?P<attributes>[^>]*)>(?P<rules>.*?)(?:</style|\Z)|<link\b(?P<link>[^<>]*)>",
    re.IGNORECASE | re.DOTALL,
)
_HREF = re.compile(r"""href\s*=\s*["']?([^"'\s]+)""", re.IGNORECASE)
_IMPORT = re.compile(r"""@import\s*(?:url\(\s*)?["']?([^"'\s);]+)""", re.IGNORECASE)
_IGNORED = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->|@(?:import|charset)[^;]*;", re.DOTALL)
_SIMPLE_SELECTOR = re.compile(r"[\w-]*(?:[.#][\w-]+)?")
_NOT_THE_TEXT_AT_REST = re.compile(r"::|:(?:before|after|hover|focus|active|checked|empty)|^@")
_CONDITION = re.compile(r"\[[^\[\]]*\]|:[\w-]+(?:\([^()]*\))?")
_COMBINATOR = re.compile(r"[\s>+~]")
_ALWAYS = {"@media screen", "@media all"}
_VISIBILITY_PROPERTIES = {"display", "visibility"}
_DECLARATION = re.compile(
    r"(?<![\w-])(display|visibility|text-decoration|vertical-align|list-style)(?:-line|-type)?\s*:([^;]*)"
)

CssProperties = dict[str, str]


class _Rule(NamedTuple):
    rank: tuple[int, ...]
    """Of two rules, the one with the higher rank wins."""
    selector: Selector
    properties: CssProperties


class Stylesheet:
    """The rules of one page. `fetch` gives the file at an address, if it is packed with the page."""

    def __init__(self, page: str, fetch: Callable[[str], bytes | None]) -> None:
        self.gaps: set[str] = set()
        """What may have been missed. It is complete once every element has been asked about."""
        self._fetch = fetch
        self._rules: list[_Rule] = []
        self._sometimes_shown = {"html", "body"}  # by a script, or by a rule that does not count
        self._doubtful: set[Names] = set()  # what a rule that does not count may hide or strike
        for found in _SHEET.finditer(page):
            if found["link"] is not None:
                self._read_link(found["link"])
            elif "print" not in found["attributes"]:
                for address in _IMPORT.findall(found["rules"]):
                    self._read_file(address)
                self._read_sheet(_IGNORED.sub("", found["rules"]))
        self._rules_by_name: dict[str, list[_Rule]] = {}
        for rule in self._rules:
            if not self._sometimes_shown.isdisjoint(_most_telling(rule.selector.subject)):
                for name in _VISIBILITY_PROPERTIES:  # what is hidden only at times is not marked as hidden
                    rule.properties.pop(name, None)
            self._rules_by_name.setdefault(min(rule.selector.subject, default="*"), []).append(rule)

    def properties_of(
        self, names: Names, style: str | None, ancestors: Callable[[], Sequence[Names]]
    ) -> CssProperties:
        """Return an element's properties, from the rules and then from its own `style`."""
        properties: CssProperties = {}
        if self._rules:
            rules = [rule for name in (*names, "*") for rule in self._rules_by_name.get(name, ())]
            for rule in sorted(rules):
                if rule.selector.matches(names, ancestors() if rule.selector.ancestors else ()):
                    _override(properties, rule.properties)
        if any(subject <= names for subject in self._doubtful):
            self.gaps.add("a style that may hide or strike text was not applied")
            self._doubtful.clear()
        if style:
            _override(properties, _parse_declarations(style))
        return properties

    def _read_link(self, attributes: str) -> None:
        address = _HREF.search(attributes)
        if (
            address
            and "stylesheet" in attributes.lower()
            and "print" not in attributes.replace(address[0], "")
        ):
            self._read_file(address[1])

    def _read_file(self, address: str) -> None:
        data = self._fetch(address)
        if data is not None:
            self._read_sheet(_IGNORED.sub("", data.decode("utf-8-sig", "replace")))
        elif "font" not in address.lower():
            self.gaps.add("styles from another file, which may hide or strike text, were not applied")

    def _read_sheet(self, sheet: str) -> None:
        conditions: list[str] = []  # the `@media` and the like that are open
        for rule in sheet.lower().split("}"):
            *heads, body = rule.split("{")  # `@media … { p { …` has two heads
            if heads:
                conditions += [head.strip() for head in heads[:-1]]
                self._add_rule(heads[-1], _parse_declarations(body), conditions)
            else:
                del conditions[-1:]

    def _add_rule(self, selectors: str, properties: CssProperties, conditions: list[str]) -> None:
        is_conditional = not _ALWAYS.issuperset(conditions)
        may_apply = not is_conditional or (_strikes(properties) and "@media print" not in conditions)
        if not properties:
            return
        for text in map(str.strip, selectors.split(",")):
            selector = None if is_conditional else Selector.parse(text)
            if selector:
                self._rules.append(
                    _Rule((*selector.specificity, len(self._rules)), selector, dict(properties))
                )
            elif may_apply and not _NOT_THE_TEXT_AT_REST.search(text):
                self._doubt(text, properties)
            shows = properties.keys() & _VISIBILITY_PROPERTIES and not hides(properties)
            if shows and (conditions or not _SIMPLE_SELECTOR.fullmatch(text)):
                self._sometimes_shown.update(NAME.findall(text))

    def _doubt(self, selector: str, properties: CssProperties) -> None:
        """Note which elements a selector that is not understood may hide or strike."""
        subject = _COMBINATOR.split(_CONDITION.sub("", selector))[-1]
        if _strikes(properties) or (hides(properties) and selector != "[hidden]"):
            self._doubtful.add(frozenset(NAME.findall(subject)))


def _most_telling(subject: Names) -> Names:
    """A selector's classes and id or, if it has none, its tag."""
    return frozenset(name for name in subject if name.startswith((".", "#"))) or subject


def hides(properties: CssProperties) -> bool:
    """Whether an element with these properties is not shown."""
    return "none" in properties.get("display", "") or "hidden" in properties.get("visibility", "")


def _strikes(properties: CssProperties) -> bool:
    return "line-through" in properties.get("text-decoration", "")


def _override(properties: CssProperties, later: CssProperties) -> None:
    for name, value in later.items():
        if "!important" in value or "!important" not in properties.get(name, ""):
            properties[name] = value


def _parse_declarations(style: str) -> CssProperties:
    return dict(_DECLARATION.findall(style.lower()))
