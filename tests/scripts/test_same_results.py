"""Programs that Monty alone would run to another result, without an error. CPython is the judge."""

import subprocess
import sys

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

NEWER_F_STRINGS = r"""import re  # it's
row = {"name": "ab\n"}
print(f"{re.sub("b$", "", row["name"])!r:>{len("1234567")}} {{}} {"\t".join(f"{k}{row["name"][0]}" for k in row)}")
row["none"]
"""


def test_a_script_gives_the_results_that_cpython_gives(agent, tmp_path):
    beside = tmp_path / "cpython"
    beside.mkdir()
    expected = subprocess.run([sys.executable, "-c", PROGRAM], cwd=beside, capture_output=True, check=True)
    result = agent.call("run_script", code=PROGRAM)
    assert result["output"].splitlines() == expected.stdout.decode().splitlines()
    assert "remarks" not in result


def test_a_script_with_the_f_strings_of_python_3_12_is_adapted_too(agent):
    problem = agent.refused("run_script", code=NEWER_F_STRINGS)
    assert (problem["output"], problem["line"]) == ("  'a\\n' {} namea\n", 4)


def test_what_cannot_be_done_alike_is_refused(agent):
    for code in ("class A: pass\na = A()\na.b = 1\ndel a.b", "import re\nre.findall(r'\\w', 'é', re.ASCII)"):
        assert agent.refused("run_script", code=code)["code"] == "script_failed"
