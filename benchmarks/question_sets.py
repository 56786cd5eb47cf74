"""Public sets of questions with known answers, read from the folder that the variable QUESTION_SETS names.

It holds any of `cranfield/` (cran.all.1400.xml, cran.qry.xml, cranqrel.trec.txt), `financebench/` (pdfs/, and
questions.jsonl with `question`, `file` and `pages` from 1) and `xquad/` (xquad.<language>.json).
"""

import json
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import MissingDataError

Place = tuple[str, int | None]
"""A file, and a page if it has pages."""


@dataclass(frozen=True)
class QuestionSet:
    name: str
    files: dict[str, bytes]
    questions: list[tuple[str, set[Place]]]
    measure: Callable[[list[Place], set[Place]], float]
    """Of the first ten results."""
    target: float
    target_with_model: float | None = None
    """None: no worse than without."""


def folder() -> Path:
    if not (path := os.environ.get("QUESTION_SETS")) or not os.path.isdir(path):
        raise MissingDataError(
            "Set QUESTION_SETS to a folder that is laid out as benchmarks/question_sets.py says."
        )
    return Path(path)


def filings() -> dict[str, bytes]:
    if not (paths := sorted(folder().glob("financebench/pdfs/*.pdf"))):
        raise MissingDataError(f"{folder()} has no financebench/pdfs/.")
    return {path.name: path.read_bytes() for path in paths}


def question_sets() -> Iterator[QuestionSet]:
    if (cranfield := folder() / "cranfield").is_dir():
        yield _cranfield(cranfield)
    yield from map(_xquad, sorted(folder().glob("xquad/xquad.*.json")))
    if (questions := folder() / "financebench/questions.jsonl").is_file():
        rows = map(json.loads, questions.read_text().splitlines())
        asked = [(row["question"], {(row["file"], page) for page in row["pages"]}) for row in rows]
        yield QuestionSet(
            "FinanceBench, right pages in the first 5", filings(), asked, _in_first_five, 0.35, 0.42
        )


def _cranfield(source: Path) -> QuestionSet:
    abstracts = re.findall(
        r"<docno>(\d+)<.*?<text>(.*?)</text>", (source / "cran.all.1400.xml").read_text(), re.S
    )
    queries = re.findall(r"<title>(.*?)</title>", (source / "cran.qry.xml").read_text(), re.S)
    asked = [(" ".join(query.split()), set[Place]()) for query in queries]
    for topic, _, number, grade in map(str.split, (source / "cranqrel.trec.txt").read_text().splitlines()):
        if int(grade) > 0:
            asked[int(topic) - 1][1].add((f"{number}.txt", None))
    files = {f"{number}.txt": f"{text.strip()}\n".encode() for number, text in abstracts}
    return QuestionSet("Cranfield, nDCG@10", files, asked, _ndcg, 0.37, 0.42)


def _xquad(source: Path) -> QuestionSet:
    paragraphs = [
        each for article in json.loads(source.read_text())["data"] for each in article["paragraphs"]
    ]
    files = {f"{number}.txt": f"{each['context']}\n".encode() for number, each in enumerate(paragraphs)}
    asked: list[tuple[str, set[Place]]] = [
        (row["question"], {(name, None)})
        for name, each in zip(files, paragraphs, strict=True)
        for row in each["qas"]
    ]
    name = f"XQuAD {source.name.split('.')[1]}, right paragraph in the first 5"
    return QuestionSet(name, files, asked, _in_first_five, 0.96)


def _in_first_five(found: list[Place], right: set[Place]) -> float:
    return len(right.intersection(found[:5])) / len(right)


def _ndcg(found: list[Place], right: set[Place]) -> float:
    """A file's second passage takes a rank and earns nothing."""
    gains = [1 / math.log2(rank + 2) for rank in range(10)]
    earned = sum(gains[found.index(place)] for place in right.intersection(found[:10]))
    return earned / sum(gains[: len(right)])
