"""How well find_passages ranks, by default and with a model, beside plain BM25 in SQLite's FTS5.

It needs the sets that `benchmarks.question_sets` names. `--quick` asks few questions and leaves the model out.
"""

import io
import os
import re
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import pypdfium2

from benchmarks.bench import Bench
from benchmarks.question_sets import Place, QuestionSet, question_sets
from benchmarks.rows import Row
from benchmarks.servers import Session, carrel
from benchmarks.timing import WrongAnswerError

MODEL = os.environ.get("RANKING_MODEL", "Xenova/all-MiniLM-L6-v2")

Ask = Callable[[str], list[Place]]


def rows(bench: Bench) -> Iterator[Row]:
    bench.versions["SQLite"] = sqlite3.sqlite_version
    for each in question_sets():
        with closing(_plain_index(each.files)) as database:
            plain = _score(bench, each, partial(_ask_plainly, database))
        default = _in_carrel(bench, each)
        yield _row(each.name, default, f"FTS5: {plain:.3f}", each.target)
        if not bench.quick:
            fused = _in_carrel(bench, each, semantic_model=MODEL)
            yield _row(
                f"{each.name}, with the model",
                fused,
                f"without: {default:.3f}",
                each.target_with_model or default,
            )


def _row(work: str, score: float, peer: str, target: float) -> Row:
    return Row(work, f"{score:.3f}", peer, target=f"≥ {target:.3g}", met=score >= target)


def _score(bench: Bench, questions: QuestionSet, ask: Ask) -> float:
    asked = questions.questions[: bench.size(None, quick=100)]
    return statistics.mean(questions.measure(ask(question), right) for question, right in asked)


def _in_carrel(bench: Bench, questions: QuestionSet, **settings: object) -> float:
    with carrel(bench.scratch / "data", ocr=False, **settings) as server:
        session = Session(server)
        for name, data in questions.files.items():
            (session.root / name).write_bytes(data)
        wait_until_indexed(session)
        return _score(bench, questions, partial(_ask, session))


def wait_until_indexed(session: Session) -> None:
    while (result := session.call("find_passages", query="ready"))["pending"] or result.get(
        "semantic"
    ) == "working":
        time.sleep(1)
    if result.get("semantic") == "unavailable":
        raise WrongAnswerError(result["hint"])


def _ask(session: Session, question: str) -> list[Place]:
    passages = session.call("find_passages", query=question, limit=10)["passages"]
    return [(passage["path"], passage.get("page")) for passage in passages]


def _plain_index(files: dict[str, bytes]) -> sqlite3.Connection:
    """A row for each file or page, with Porter's stemmer."""
    database = sqlite3.connect(":memory:")
    database.execute(
        "create virtual table texts using fts5(name unindexed, page unindexed, body, tokenize=porter)"
    )
    for name, data in files.items():
        if name.endswith(".pdf"):
            pages = enumerate(pypdfium2.PdfDocument(io.BytesIO(data)), 1)
            texts = [(name, number, page.get_textpage().get_text_range()) for number, page in pages]
        else:
            texts = [(name, None, data.decode())]
        database.executemany("insert into texts values (?, ?, ?)", texts)
    return database


def _ask_plainly(database: sqlite3.Connection, question: str) -> list[Place]:
    any_word = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
    return database.execute("select name, page from texts(?) order by rank limit 10", [any_word]).fetchall()
