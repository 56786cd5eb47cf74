"""Eight ordinary tasks take a model few calls and little reading. Each step uses only what earlier ones showed."""

import random
import re
import textwrap

import pytest
from reportlab.pdfgen.canvas import Canvas

CLAUSES = {
    "licences/harbour.txt": "Your patent licence ends on the day that you sue a contributor over a patent.",
    "licences/meadow.txt": "A breach that is cured within 45 days of notice reinstates the licence.",
    "filings/alder-2023.pdf": "Capital expenditure for the year was 1,577 million dollars.",
    "filings/birch-2023.pdf": "At the end of the year we had 8,400 employees in 12 countries.",
}
QUESTIONS = {
    "Under the Harbour licence, what happens if I sue over a patent?": "ends on the day",
    "How many days are there to cure a breach of the Meadow licence?": "45 days",
    "What was Alder's capital expenditure in 2023?": "1,577 million",
    "How many employees did Birch have, in which countries?": "8,400",
}
SUBJECTS = (
    "The licence",
    "Each contributor",
    "The company",
    "Our capital plan",
    "A patent holder",
    "Any notice",
)
VERBS = ("covers", "may affect", "does not limit", "depends on", "is reported with", "applies to")
OBJECTS = (
    "derived works",
    "revenue for the year",
    "employees abroad",
    "trade marks",
    "a breach",
    "30 days of sales",
)


def prose(chance, clause):
    """Sixty paragraphs that share the questions' words, and the clause in one of them."""
    paragraphs = [
        " ".join(" ".join(map(chance.choice, (SUBJECTS, VERBS, OBJECTS))) + "." for _ in range(10))
        for _ in range(60)
    ]
    paragraphs[chance.randrange(60)] += f" {clause}"
    return [line for paragraph in paragraphs for line in (*textwrap.wrap(paragraph, 90), "")]


def save_pdf(path, lines):
    canvas = Canvas(str(path))
    for start in range(0, len(lines), 48):
        for row, line in enumerate(lines[start : start + 48]):
            canvas.drawString(30, 800 - 16 * row, line)
        canvas.showPage()
    canvas.save()


@pytest.fixture
def root(agent):
    root, chance = agent.root, random.Random(1)
    for folder in ("src", "licences", "filings", "inbox"):
        (root / folder).mkdir()
    for number in range(12):
        called = "load_rows" if number % 3 == 0 else "save_rows"
        (root / f"src/job{number}.py").write_text("".join(f"table{n} = {called}({n})\n" for n in range(20)))
    (root / "settings.ini").write_text("".join(f"option_{number} = off\n" for number in range(60)))
    for number in range(8):
        (root / f"inbox/memo{number}.txt").write_text("A line of the memo.\n" * (5 + 300 * (number % 2)))
    for path, clause in CLAUSES.items():
        if path.endswith(".pdf"):
            save_pdf(root / path, prose(chance, clause))
        else:
            (root / path).write_text("\n".join(prose(chance, clause)))
    return root


def test_eight_tasks_take_at_most_12_calls_and_20000_characters(agent, root):
    read = []

    def call(tool, /, **arguments):
        response = agent.post(tool, {"Accept": "text/plain"}, **arguments)
        assert response.is_success, response.text
        read.append(response.text)
        return response.text

    def change(action, changes):
        call("change_files", changes=[{"action": action, **each} for each in changes])

    users = re.findall(r"(?m)^(.+):\d+$", call("search_files", pattern="load_rows", output="files"))
    rename = {"old_text": "load_rows", "new_text": "read_rows", "replace_all": True}
    change("edit", [{"path": path, **rename} for path in users])

    lines = re.findall(r"\t(option_\d0 = off)", call("read_file", path="settings.ini"))
    edits = [{"old_text": line, "new_text": line.replace("off", "on")} for line in lines]
    change("edit", [{"path": "settings.ini", **edit} for edit in edits])

    for question, answer in QUESTIONS.items():
        assert answer in " ".join(call("find_passages", query=question, limit=3).split())

    sizes = re.findall(r"inbox/(\S+) \(.*, (\d+) lines", call("list_files", path="inbox", line_counts=True))
    long_ones = [name for name, count in sizes if int(count) > 100]
    change("move", [{"source": f"inbox/{name}", "destination": f"archive/{name}"} for name in long_ones])

    call("write_file", path="Notes/answers.md", content="\n".join(QUESTIONS.values()), description="Answers")

    code = "".join(path.read_text() for path in root.glob("src/*"))
    assert (code.count("read_rows"), code.count("load_rows")) == (80, 0)
    assert (root / "settings.ini").read_text().count("= on") == 5
    assert sorted(path.name for path in root.glob("archive/*")) == [f"memo{n}.txt" for n in (1, 3, 5, 7)]
    assert "8,400" in (root / "Notes/answers.md").read_text()
    assert len(read) <= 12
    assert sum(map(len, read)) <= 20_000
