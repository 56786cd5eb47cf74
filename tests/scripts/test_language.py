"""The Python that scripts have: CPython is the judge of what runs, and the rest gets a line and a hint."""

import subprocess
import sys

from tests.support.api import snapshot

FILES = {
    "data/rents.csv": "unit,rent\r\nA,700.5\r\nB,950\r\n",
    "data/old/a.txt": "one\ntwo\n",
    "data/b.txt": "three, and longer\n",
    "mail.eml": "From: a@example.com\nSubject: Rent\n\nDue.\n",
}

COMMON = r"""
import calendar, csv, glob, heapq, io, json, os, re, shutil, string, sys, textwrap
from collections import Counter, OrderedDict, defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from operator import itemgetter
from pathlib import Path
from io import StringIO

with open("data/rents.csv", newline="", encoding="utf-8-sig") as file:
    rows = list(csv.DictReader(file))
print(sum(Decimal(row["rent"]) for row in rows), sorted(rows, key=itemgetter("rent"), reverse=True))
print([str(path) for path in sorted(Path("data").rglob("*.txt"))], sorted(os.listdir("data")))
print(sorted(glob.glob("data/*.txt")), sorted(glob.glob("./data/**/*.txt", recursive=True)), glob.glob("none/*"))
print(sorted((top, sorted(folders), sorted(files)) for top, folders, files in os.walk("data")))
print(max(Path("data").rglob("*.txt"), key=lambda path: path.stat().st_size).relative_to("data"))
print([str(folder) for folder in Path("data/old/a.txt").parents], Path("none").exists())
print(Path("mail.eml").read_text(encoding="utf-8", errors="ignore"))
totals = OrderedDict(a=1, b=3, c=2)
del totals["a"]
print(max(totals, key=totals.get), sorted(["b", "A"], key=str.lower), list(map(str.strip, [" x "])))
print(next((row["unit"] for row in rows if row["unit"] > "A"), None), next((x for x in []), "none"))
print(re.sub(r"\d+", lambda found: str(int(found.group()) * 2), "ä4 b21"), re.compile("a").sub("b", "aa"))
print(re.subn("a", "b", "banana", count=2), "a.b!".translate(str.maketrans("a", "x", string.punctuation)))
print(list(csv.reader(StringIO('a,"b\nc"\n1,2\n'))), list(csv.DictReader(io.StringIO("a\n1\n"))))
buffer = io.StringIO()
csv.writer(buffer).writerows([[1, "a b"]])
print(repr(buffer.getvalue()), heapq.nlargest(1, [3, 9, 4]), calendar.monthrange(2024, 2), calendar.month_name[5])
print(date(2021, 1, 3).isocalendar()[1], textwrap.fill("one two three", 8), textwrap.dedent("  a\n   b"))
pairs = zip("ab", "cd")
print(next(pairs), list(pairs), [str(path) for _, path in sorted((1, path) for path in Path("data").iterdir())])
names = ["b", "a"]
names.sort(key=lambda name: len(open("data/b.txt").read()) + ord(name))
print(names, min([], key=len, default=7), max(1, -5, key=abs))
os.makedirs("out/deep", exist_ok=True)
with open("out/report.txt", "w", encoding="utf-8") as file:
    print("total", 3, file=file)
    file.writelines(["a\n", "b\n"])
with open("out/report.txt", "a") as file:
    file.write("end\n")
with open("out/latin.txt", "w", encoding="cp1252") as file:
    file.write("Müller €")
print(open("out/report.txt").read(), open("out/latin.txt", encoding="cp1252").read())
with open("out/totals.json", "w") as file:
    json.dump(dict(totals), file, indent=2)
Path("out/raw.bin").write_bytes(b"\0\1")
Path("out/empty").touch()
shutil.copy("data/b.txt", "out")
shutil.move("data/old", "out/deep")
Path("data/b.txt").unlink()
Path("data/b.txt").unlink(missing_ok=True)
print(sorted(str(path) for path in Path("out").rglob("*")), os.path.getsize("out/raw.bin"))
try:
    open("data/b.txt")
except IOError as error:
    print(type(error).__name__)
sys.stdout.write("done\n")
if rows:
    raise SystemExit
sys.exit(0)
print("never")
"""

LACKING = [
    ("import pandas as pd", "read_table"),
    ("from openpyxl import load_workbook", "set_cells"),
    ("from docx import Document", "edit_file"),
    ("import subprocess", "search_files"),
    ("import zipfile", "a.zip/"),
    ("import xml.etree.ElementTree as ET", "view="),
    ("from difflib import unified_diff", "compare_files"),
    ("import rapidfuzz", "get_close_matches"),
    ("from string import Template", "format"),
    ("import zoneinfo", "timezone("),
    ("'é'.encode('cp1252')", "open("),
    ("import nothing_known", "csv"),
    ("def rows(): x = yield 1", "list"),
    ("class Fault(Exception): pass", "ValueError"),
    ("print(1", "line"),
    ("read_tabel('a.csv')", "read_table"),
    ("open('data/rent.csv')", "data/rents.csv"),
    ("read_text('../x')", "relative"),
    ("open('/etc/passwd')", "relative"),
    ("read_file('mail.eml', lines=3)", "Correct"),
    ("read_text(7)", "Path"),
    ("exit(2)", "Correct"),
]


def test_a_script_prints_and_writes_what_cpython_does(agent, tmp_path):
    beside = tmp_path / "cpython"
    for root in (agent.root, beside):
        for name, text in FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())
    (beside / "Notes").mkdir()
    expected = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", COMMON], cwd=beside, capture_output=True, check=True
    )
    assert agent.call("run_script", code=COMMON)["output"] == expected.stdout.decode()
    assert snapshot(agent.root) == snapshot(beside)


def test_what_is_lacking_gets_its_line_and_a_hint_at_what_is_there(agent):
    agent.write("data/rents.csv", "a")
    for code, hinted in LACKING:
        problem = agent.refused("run_script", code=f"# first\n\nx = sorted(\n    [1]\n)\n{code}")
        assert (problem["code"], problem["line"]) == ("script_failed", 6), (code, problem)
        assert hinted in problem["hint"], (code, problem)


def test_the_last_value_follows_what_was_printed(agent):
    assert agent.call("run_script", code="print('a', end='')\n[1, 'b']")["output"] == "a\n[1, 'b']"


def test_a_script_has_no_environment(agent):
    code = "import os\nprint(dict(os.environ), os.getenv('PATH'), os.getcwd())"
    assert agent.call("run_script", code=code)["output"] == "{} None /workspace\n"
