"""Random patterns give the lines that ripgrep gives."""

import random
import shutil
import subprocess

import pytest

from tests.support.files import places
from tests.support.needs import missing

pytestmark = pytest.mark.usefixtures("in_process")

WORDS = [
    "a",
    "b",
    "ab",
    "x",
    "=",
    "#",
    "(",
    "$",
    "-",
    "_",
    "7",
    "٣",
    "é",
    "É",
    "ß",
    "k",
    "\u212a",
    "σ",
    "Σ",
    "ς",
]
WORDS += ["合", "😀", " ", " ", "  ", "\t", "\xa0", "e\u0301"]
ATOMS = [
    *"abxk=#_7éÉßσΣ合😀  .",
    r"\(",
    r"\$",
    r"\.",
    r"\-",
    r"\t",
    r"\x20",
    r"\x{e9}",
    r"\u00e9",
    r"\w",
    r"\W",
]
ATOMS += [
    r"\d",
    r"\D",
    r"\s",
    r"\S",
    r"\pL",
    r"\p{Greek}",
    r"\P{Lu}",
    "[ab]",
    "[^a ]",
    "[a-k]",
    "[]a]",
    "[#-=]",
]
ATOMS += [r"[\w-]", r"[^\W\d]", "[[:alpha:]]", "[[:^space:]]", "[a-z&&[^b]]", "[ß-é]"]
REPEATS = ["", "", "", "", "*", "+", "?", "*?", "+?", "{2}", "{2,}", "{1,3}", "{0}"]
GROUPS = ["(", "(?:", "(?i:", "(?-i:"]
REPORTED = ["x *=", " {2,}", "^#{1,3} ", r"\(*\$", r"\$+ ?\(?", "^$", "", r"^\s*$"]


def random_pattern(chance, depth=0):
    pattern = ""
    for _ in range(chance.randint(1, 3)):
        kind = chance.random()
        if kind < 0.08:
            pattern += r"\b"
        elif kind < 0.3 and depth < 2:
            pattern += f"{chance.choice(GROUPS)}{random_pattern(chance, depth + 1)}){chance.choice(REPEATS)}"
        else:
            pattern += chance.choice(ATOMS) + chance.choice(REPEATS)
    if not depth:  # only at the ends, since ripgrep 13 finds no empty line for `$^`
        pattern = chance.choice(["", "", "^"]) + pattern + chance.choice(["", "", "$"])
    if chance.random() < 0.2:
        pattern += "|" + random_pattern(chance, depth)
    return pattern


def lines_by_ripgrep(path, pattern, ignore_case):
    case = "--ignore-case" if ignore_case else "--case-sensitive"
    done = subprocess.run(["rg", "--no-config", "-n", case, "-e", pattern, path], capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return [int(line.partition(b":")[0]) for line in done.stdout.splitlines()]


def test_random_patterns_give_the_lines_that_ripgrep_gives(jail, put):
    if not shutil.which("rg"):
        missing("ripgrep is not installed")
    chance = random.Random(26)
    lines = ["".join(chance.choices(WORDS, k=chance.choice([0, 1, 3, 6, 12]))) for _ in range(200)]
    path = put("a.txt", "\n".join([*lines, "x  = ($", "## b"]) + "\n")
    counts = set()
    for pattern in REPORTED + [random_pattern(chance) for _ in range(150)]:
        ignore_case = chance.random() < 0.3
        found = [line for _, line in places(jail, pattern, ignore_case=ignore_case, limit=1000)]
        assert found == lines_by_ripgrep(path, pattern, ignore_case), (pattern, ignore_case)
        counts.add(len(found))
    assert len(counts) > 30
