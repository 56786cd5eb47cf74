import random

import pytest

from carrel.errors import CarrelError
from tests.support.files import matches, places, refused

pytestmark = pytest.mark.usefixtures("in_process")

LINES = ["total(a) {", "", "Straße ÉTÉ", "  x = [1]", "été_2026-03-01", "a\rb", "Kelvin \u212a", "end"]


@pytest.mark.parametrize(
    ("pattern", "options", "lines"),
    [
        ("total(", {"literal": True}, [1]),
        ("TOTAL(", {"literal": True, "ignore_case": True}, [1]),
        (r"\) {$", {}, [1]),
        ("^$", {}, [2]),
        ("", {}, [1, 2, 3, 4, 5, 6, 7, 8]),
        ("été", {"ignore_case": True}, [3, 5]),
        (r"\bÉTÉ\b", {}, [3]),
        (r"\bt\b", {}, []),
        (r"^\w+ \w+$", {}, [3, 7]),
        (r"\d{4}-\d{2}", {}, [5]),
        (r"^\s+", {}, [4]),
        (r"\{\s+S", {}, []),
        (r"\{[^q]+S", {}, []),
        (r"(?s)\{.+S", {}, []),
        (r"\{\W+S|\{\D+S|\{\P{L}+S|\{[\s\S]+S|\{[[:space:]]+S", {}, []),
        (r"\Aend\z", {}, [8]),
        (r"\]\Z", {}, [4]),
        ("a$", {}, []),
        ("a.b", {}, [6]),
        ("[[]1[]]", {}, [4]),
        (r"[\w&&[^\x00-\x7f]]{2}", {}, []),
        (r"[^\n]d$", {}, [8]),
        ("^e.{,2}$", {}, [8]),
        ("S(?i)TRA|END", {}, [3, 8]),
        ("(?i:k)elvin (?-i:k)", {"ignore_case": True}, []),
        ("n k", {"ignore_case": True}, [7]),
        (r"(?P<word>\p{Lu}){3}", {}, [3]),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_pattern_matches_line_by_line(jail, put, line_end, pattern, options, lines):
    put("a.txt", line_end.join(LINES) + line_end)
    assert [(match["line"], match["text"]) for match in matches(jail, pattern, **options)] == [
        (line, LINES[line - 1]) for line in lines
    ]


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        ("total(", "`literal`"),
        ("a)(b", "`literal`"),
        ("[a", "`literal`"),
        ("a\\", "`literal`"),
        (r"C:\Users", "`literal`"),
        ("*.py", "`glob`"),
        ("a(?=b)", "without"),
        (r"(a)\1", "without"),
        (r"a\nb", "`context`"),
        ("a\nb", "`context`"),
        (r"(\w{500}){500}", "smaller"),
        ("\ud800", "Remove"),
    ],
)
def test_a_bad_pattern_is_refused_with_a_way_out(jail, pattern, hint):
    with refused("invalid_pattern") as caught:
        places(jail, pattern)
    assert hint in caught.value.hint


@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    ("pattern", "text"),
    [("(a+)+$", "a" * 100_000 + "b"), ("[^x]*y", "a\n" * 500_000), (r"\s+\S", "\n" * 1_000_000 + "a")],
    ids=range(3),
)
def test_time_is_linear(jail, put, pattern, text):
    put("a.txt", text)
    assert places(jail, pattern) == []


def test_any_pattern_gives_matches_or_a_clear_error(jail, put):
    chance, outcomes = random.Random(6), set()
    put("a.txt", "a\nb\n")
    for _ in range(1000):
        pattern = "".join(chance.choices([*"ab()[]{}|*+?^$.\\-,1:&i\0", "(?", r"\s"], k=chance.randint(1, 7)))
        try:
            outcomes.update(match["text"] for match in matches(jail, pattern))
        except CarrelError as error:
            outcomes.add(error.code)
    assert outcomes == {"a", "b", "invalid_pattern"}
