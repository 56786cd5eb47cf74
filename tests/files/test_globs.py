import fnmatch
import random
import sys

import pytest

from carrel.errors import CarrelError
from tests.support.files import listed, refused

pytestmark = pytest.mark.usefixtures("each_engine")

FILES = ["#1 [draft].md", ".env", "a.md", "b.txt", "docs/c.md", "docs/old/d.md", "docs/old/é.pdf", "src/a.md"]


@pytest.mark.parametrize(
    ("pattern", "options", "found"),
    [
        ("*.md", {}, ["#1 [draft].md", "a.md"]),
        ("?.md", {"recursive": True}, ["a.md", "docs/c.md", "docs/old/d.md", "src/a.md"]),
        ("**/a.md", {}, ["a.md", "src/a.md"]),
        ("**.pdf", {}, ["docs/old/é.pdf"]),
        ("docs/*.md", {}, ["docs/c.md"]),
        ("docs\\c.md", {}, ["docs/c.md"]),
        ("./docs/**/*.md", {}, ["docs/c.md", "docs/old/d.md"]),
        ("docs/old/", {}, ["docs/old/d.md", "docs/old/é.pdf"]),
        ("*/*/?.pdf", {}, ["docs/old/é.pdf"]),
        ("{docs,src}/*.md", {}, ["docs/c.md", "src/a.md"]),
        ("old/*.md", {"path": "docs"}, ["docs/old/d.md"]),
        ("docs/old/*.md", {"path": "docs"}, ["docs/old/d.md"]),
        ("*.{txt,p{df,ng}}", {"recursive": True}, ["b.txt", "docs/old/é.pdf"]),
        ("[a-b].*", {}, ["a.md", "b.txt"]),
        ("[!a].*", {}, ["b.txt"]),
        ("*env", {}, [".env"]),
        ("!*.*", {}, ["docs", "src"]),
        ("#1 [draft].md", {}, ["#1 [draft].md"]),
        ("*\\[draft\\]*", {}, ["#1 [draft].md"]),
        ("*.MD", {}, []),
    ],
)
def test_a_glob_finds_what_people_expect(jail, put, pattern, options, found):
    for path in FILES:
        put(path)
    assert listed(jail, pattern=pattern, **options) == found


@pytest.mark.parametrize("pattern", ["[a", "*.{a,b", "[z-a]"])
def test_a_glob_that_does_not_parse_is_refused(jail, pattern):
    with refused("invalid_pattern"):
        listed(jail, pattern=pattern)


@pytest.mark.timeout(20)
@pytest.mark.parametrize("pattern", ["*a" * 50 + "b", "{a,b}" * 200])
def test_a_glob_does_not_backtrack_or_expand(jail, put, pattern):
    put("a" * 199)
    assert listed(jail, pattern=pattern) == []


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS stores only UTF-8 names")
def test_a_name_that_is_not_utf8_is_matched(jail, put):
    put("caf\udce9.txt")
    assert listed(jail, pattern="caf?.txt") == ["caf\udce9.txt"]


def test_globs_on_names_agree_with_fnmatch(jail, put):
    chance = random.Random(4)
    names = sorted({"".join(chance.choices("ab+$é", k=chance.randint(1, 4))) for _ in range(80)})
    for name in names:
        put(name)
    for _ in range(200):
        pattern = "".join(chance.choices([*"ab+$é?", "*", "[ab]", "[!a]", "[a-é]"], k=chance.randint(1, 4)))
        assert listed(jail, pattern=pattern) == fnmatch.filter(names, pattern)


def test_any_glob_gives_a_listing_or_a_clear_error(jail, put):
    chance, outcomes = random.Random(5), set()
    put("a/b")
    for _ in range(500):
        try:
            outcomes.add(
                type(listed(jail, pattern="".join(chance.choices("ab*?[]{},!^-\\/.:&\0\n\ud800", k=6))))
            )
        except CarrelError as error:
            outcomes.add(error.code)
    assert outcomes == {list, "invalid_pattern"}
