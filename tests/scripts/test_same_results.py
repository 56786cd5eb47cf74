"""Programs that Monty alone would run to another result, without an error. CPython is the judge."""

import subprocess
import sys

import pytest

PROGRAM = r"""
import csv, glob, heapq, io, os, re, shutil, textwrap
from collections import Counter, namedtuple
from datetime import datetime
from math import floor as exit
from pathlib import Path
from re import sub

print(re.match(r"\d+$", "12\n").group(), re.findall(r"[$]\d\$$", "$1$\n"), re.sub("b$", "X", "ab\n"))
print(re.fullmatch("a$", "a\n"), re.findall("(?m)a$", "a\na\n"), list(filter(re.compile("a$").search, ["a\n", "b"])))
print([sub(r"(\d)-(?P<last>\d)", new, "1-2") for new in (r"\2_\1x", r"\1\n\t\\\.", r"\g<last>0\g<0>\0", "$1")])
print(re.compile("(a)|b", re.I).subn(r"[\1]", "Ab"), re.split(",", "a,b,c", maxsplit=1))
for text in ("01/02/24", "01/02/2024"):
    for form in ("%d/%m/%Y", "%d/%m/%y"):
        try:
            print(datetime.strptime(text, form))
        except UnicodeError:
            print("not this one")
        except ValueError:
            pass

Path("rents.csv").write_bytes(b"Rents\r\nunit,rent\r\nA,700\r\n")
print(Path("rents.csv").read_text().split("\n"))
reader = csv.reader(open("rents.csv"))
print(next(row for row in reader if row[0] == "unit"), list(reader))
file = open("rents.csv")
print(next(index for index, line in enumerate(file, 1) if "unit" in line), file.read())
numbers = iter(range(9))
print(any(n > 1 for n in numbers), all(n < 4 for n in numbers), next((n for n in []), "none"), list(numbers))
print(any((last := n) > 1 for n in [1, 2, 3]), last, all(n for row in [[1], [0], None] for n in row))
balances = [1, 2, 3]
for index, amount in enumerate(balances):
    if index < 2:
        balances[index + 1] += amount
numbers = iter(range(5))
for letter, n in zip("ab", numbers):
    pass
backwards = reversed([1, 2])
print(balances, list(numbers), list(backwards), list(backwards))

counts = Counter("aab")
del (counts["z"], counts["b"])
row = namedtuple("Row", "format")("pdf")
print(counts, dict(key=row.format), exit(2.5), heapq.nlargest(-1, [1, 2]), [textwrap.dedent("\ta\n  b")])
text = io.StringIO("a\nb\nc\n")
for line in text:
    break
text.write("X")
print([text.read(), text.getvalue(), io.StringIO("a\r\n", newline=None).read()])
os.makedirs(".kept")
Path(".kept/.hidden").touch()
Path(".kept/shown").touch()
print(glob.glob(".kept/*"))
try:
    shutil.rmtree("rents.csv")
except NotADirectoryError:
    print(os.path.exists("rents.csv"))
"""

STAND_INS = r"""
import dataclasses, datetime, difflib, re
from collections import namedtuple
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path

state = 1
def text_of(length, letters):
    global state
    text = ""
    for _ in range(length):
        state = state * 48271 % 2147483647
        text += letters[state % len(letters)]
    return text

words = [text_of(length % 14, "abc ") for length in range(60)]
print([difflib.SequenceMatcher(None, a, b).ratio() for a, b in zip(words, words[3:])])
print([difflib.get_close_matches(word, words[10:], cutoff=0.5) for word in words[:10]])
long = text_of(260, "eeeeeeeeee      " + "".join([chr(code) for code in range(40, 123)]))
for other in (long[9:] + "x", long[100:] + long[:100], long[::-1], long.split()):
    print([difflib.SequenceMatcher(a=long, b=other, autojunk=junk).ratio() for junk in (True, False)])

for n in (1.5, -0.1, 2.5, 1 / 3, 45000.999999, 7):
    print(timedelta(n), datetime.timedelta(hours=n, minutes=-n), timedelta(microseconds=n), timedelta(weeks=n))
print(re.findall(r'''(\d+) \  [ #]  # it's a [ count
    \# (x) $''', "12  #X\n", re.VERBOSE | re.I))

@dataclass
class Line:
    cost: float
    parts: list
line = Line(1.5, [Line(2, []), (Line(3, []),), {"a": Line(4, [])}, namedtuple("Pair", "a")(Line(5, []))])
print(asdict(line), dataclasses.asdict(line)["parts"] is line.parts)

Path("a.txt").write_text("b\na\nc\n")
print([pair for pair in enumerate(open("a.txt"), 1)], sorted(Path("a.txt").open()), list(open("a.txt", "rb")))
with open("a.txt", encoding="utf-8") as file, open("a.txt") as other:
    print(next(other), list(zip(file, other)))
print(list(map(str.strip, open("a.txt"))))

def lines(name):
    "Its lines."
    def twice(text):
        return text * 2
    with open(name) as file:
        for line in file:
            if line == "c\n":
                return
            yield {"text": twice(line)}
def flat(value):
    if isinstance(value, list):
        for item in value:
            yield from flat(item)
    else:
        yield int(value)
found = lines("a.txt")
print(next(found), list(found), list(found), sum(flat([1, ["2", [3]]])))
numbers = flat([1, 2, "x"])
try:
    for number in numbers:
        print(number)
except ValueError:
    print("no number")

totals = {"a": 2, "b": 1}
print(min(totals, key=totals.__getitem__), list(filter(totals.__contains__, "abc")), max(["a", "bb"], key=str.__len__))

import uuid
from types import SimpleNamespace
person = SimpleNamespace(name="Bo")
person.age = 3
print(person.name, person.age, person in [None, person], repr(person)[:19])
one = uuid.uuid4()
print(bool(re.fullmatch(r"\w{8}-\w{4}-4\w{3}-[89ab]\w{3}-\w{12}", f"{one}")), str(one).replace("-", "") == one.hex)
print(len({uuid.uuid4().hex for _ in range(9)}))
"""

NEWER_F_STRINGS = r"""import re  # it's
row = {"name": "ab\n"}
print(f"{re.sub("b$", "", row["name"])!r:>{len("1234567")}} {{}} {"\t".join(f"{k}{row["name"][0]}" for k in row)}")
row["none"]
"""


@pytest.mark.parametrize("program", [PROGRAM, STAND_INS], ids=["language", "stand-ins"])
def test_a_script_gives_the_results_that_cpython_gives(agent, tmp_path, program):
    beside = tmp_path / "cpython"
    beside.mkdir()
    expected = subprocess.run([sys.executable, "-c", program], cwd=beside, capture_output=True, check=True)
    result = agent.call("run_script", code=program)
    assert result["output"].splitlines() == expected.stdout.decode().splitlines()
    assert "remarks" not in result


def test_a_script_with_the_f_strings_of_python_3_12_is_adapted_too(agent):
    problem = agent.refused("run_script", code=NEWER_F_STRINGS)
    assert (problem["output"], problem["line"]) == ("  'a\\n' {} namea\n", 4)


@pytest.mark.slow
def test_a_generator_that_cannot_be_worked_out_whole_says_so(agent):
    endless = "def ones():\n    while True:\n        yield 1\nsum(ones())"
    reusing = "def batches():\n    batch = [1]\n    yield batch\n    batch.clear()\nfor each in batches(): print(each)"
    for code in (endless, reusing):
        assert "worked out whole" in agent.refused("run_script", code=code)["detail"]


def test_an_error_in_a_generator_has_its_own_line(agent):
    code = "def numbers():\n    yield 1\n    yield int('x')\n\nprint(list(numbers()))"
    assert agent.refused("run_script", code=code)["line"] == 3


def test_each_script_gets_other_uuids(agent):
    code = "import random, uuid\nrandom.seed(1)\nprint(uuid.uuid4())"
    assert agent.call("run_script", code=code)["output"] != agent.call("run_script", code=code)["output"]


def test_what_cannot_be_done_alike_is_refused(agent):
    for code in ("class A: pass\na = A()\na.b = 1\ndel a.b", "import re\nre.findall(r'\\w', 'é', re.ASCII)"):
        assert agent.refused("run_script", code=code)["code"] == "script_failed"
