"""Companies' filings in PDF, held against `pdftotext -layout`: no word is lost, and tables keep their shape.

Run `python -m checks.filings FOLDER`. It needs poppler-utils. It exits with 1 if a word is lost, or if fewer than
98% of the numbers in tables are in the same row and column. `--verbose` prints each number that is not.

pdftotext knows no tables, so they are found in its text, without a look at Carrel's:

- A *cell* is what stands between runs of two or more spaces. A *table line* has two or more cells, and an amount
  in one after the first. Table lines with at most two other lines between them are a *table*, if there are two.
- A number is in the same *row* if one row of Carrel's has all the amounts of its line, in order, each in a cell
  of its own, and the first word of the line too. A row is a line like `| a |  | c |`. Plain lines have no columns,
  so they count only where the table has a single amount on each line.
- It is in the same *column* if it also has the same cell's index as the nearest amount above it, or else below it,
  whose last digit pdftotext puts within two characters of its own.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from checks.session import Session, new_session

_LEAST_SHARE = 0.98
_MOST_LINES_BETWEEN = 2
_CELL = re.compile(r"\S+(?: \S+)*")
_AMOUNT = re.compile(r"[$( -]*(\d[\d,]*(?:\.\d+)?)[ )%$]*")
_YEAR = re.compile(r"(?:19|20)\d\d")
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")
_TICK_BOX = re.compile(r"(?<!\w)[þý](?!\w)")  # pdftotext gives the letter whose code it has in Wingdings
_WORD = re.compile(r"[^\W_]+")


class Amount(NamedTuple):
    """A number in pdftotext's text, with the place in its line where it ends."""

    digits: str
    end: int


class TableLine(NamedTuple):
    first_word: str
    amounts: list[Amount]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    paths = sorted(arguments.folder.rglob("*.pdf"))
    if not paths:
        sys.exit("Name a folder that holds PDF files.")
    os.environ["CARREL_OCR"] = "false"  # pdftotext recognises nothing either
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, new_session(Path(folder, "data")) as session:
        for path in paths:
            shutil.copy(path, session.root / path.name)
            counts = compare(their_pages(path), _our_pages(session, path.name), verbose=arguments.verbose)
            print(f"{path.name}: {summary(counts)}")
            total += counts
    print(f"All: {summary(total)}")
    return int(total["lost"] > 0 or total["placed"] < _LEAST_SHARE * total["numbers"])


def summary(counts: Counter[str]) -> str:
    share = counts["placed"] / max(counts["numbers"], 1)
    words = f"{counts['lost']} of {counts['words']} words lost"
    return f"{words}, {share:.2%} of {counts['numbers']} numbers in the same row and column"


def their_pages(path: Path) -> list[str]:
    done = subprocess.run(["pdftotext", "-layout", path, "-"], check=True, capture_output=True)
    return done.stdout.decode().split("\f")[:-1]


def _our_pages(session: Session, name: str) -> list[str]:
    replies = list(session.pages("read_file", path=name))
    lines = "".join(reply["content"] for reply in replies).split("\n")
    starts = {page["page"]: page["line"] - 1 for reply in reversed(replies) for page in reply["pages"]}
    return ["\n".join(lines[starts[page] : starts.get(page + 1)]) for page in sorted(starts)]


def compare(theirs: list[str], ours: list[str], *, verbose: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number, (their_page, our_page) in enumerate(zip(theirs, ours, strict=True), 1):
        words = _words(their_page)
        lost = _lost(words, our_page)
        counts.update(words=len(words), lost=len(lost))
        if lost:
            print(f"  page {number} lacks: {' '.join(lost)}")
        for table in _tables(their_page):
            misplaced = list(_misplaced(table, our_page))
            amounts = sum(len(line.amounts) for line in table)
            counts.update(numbers=amounts, placed=amounts - len(misplaced))
            if misplaced and verbose:
                print(f"  page {number} misplaces: {' '.join(misplaced)}")
    return counts


def _words(text: str) -> list[str]:
    text = _TICK_BOX.sub(" ", text)
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _lost(words: list[str], our_page: str) -> list[str]:
    """The two programs put spaces and hyphens differently, so a word may be anywhere in the page's letters.

    Where two lines overlap, pdftotext makes one word of a word from each. Both must then be among Carrel's.
    """
    our_words = Counter(_words(our_page))
    letters = "".join(_words(our_page))
    wanted = Counter(words)
    spare = our_words - wanted
    lacking = [word for word in wanted - our_words if letters.count(word) < wanted[word]]
    return [
        word
        for word in lacking
        if not any(spare[word[:cut]] and spare[word[cut:]] for cut in range(len(word)))
    ]


def _tables(page: str) -> Iterator[list[TableLine]]:
    tables: list[list[TableLine]] = []
    last = -_MOST_LINES_BETWEEN - 2
    for number, line in enumerate(page.split("\n")):
        cells = list(_CELL.finditer(line))
        found = (_AMOUNT.fullmatch(line, *cell.span()) for cell in cells[1:])
        amounts = [Amount(each[1], each.end(1)) for each in found if each and not _YEAR.fullmatch(each[1])]
        if amounts:
            if number - last > _MOST_LINES_BETWEEN + 1:
                tables.append([])
            tables[-1].append(TableLine("".join(_words(cells[0][0])[:1]), amounts))
            last = number
    return (table for table in tables if len(table) > 1)


def _misplaced(table: list[TableLine], our_page: str) -> Iterator[str]:
    rows = our_page.split("\n")
    has_one_column = all(len(line.amounts) == 1 for line in table)
    places: list[list[int] | None] = []
    start = 0
    for line in table:
        places.append(None)
        for at in [*range(start, len(rows)), *range(start)]:
            if cells := _cells_of(line, rows[at], may_be_plain=has_one_column):
                places[-1] = cells
                start = at + 1
                break
    for at, (line, cells) in enumerate(zip(table, places, strict=True)):
        nearest_first = [*range(at - 1, -1, -1), *range(at + 1, len(table))]
        others = [(table[other], found) for other in nearest_first if (found := places[other])]
        for index, amount in enumerate(line.amounts):
            if cells is None:
                yield f"{amount.digits} (row)"
            elif next(_columns_of_neighbours(amount, others), cells[index]) != cells[index]:
                yield f"{amount.digits} (column)"


def _cells_of(line: TableLine, row: str, *, may_be_plain: bool) -> list[int] | None:
    """Return the index of the cell that each of a line's amounts has in a row. None if the row is another."""
    if line.amounts[0].digits not in row or line.first_word not in "".join(_words(row)):
        return None
    if not row.startswith("| "):
        return [0] if may_be_plain else None
    firsts = ["".join(_NUMBER.findall(cell)[:1]) for cell in row[2:-2].split(" | ")]
    cells = []
    start = 1
    for amount in line.amounts:
        if amount.digits not in firsts[start:]:
            return None
        cells.append(firsts.index(amount.digits, start))
        start = cells[-1] + 1
    return cells


def _columns_of_neighbours(amount: Amount, others: list[tuple[TableLine, list[int]]]) -> Iterator[int]:
    for other, cells in others:
        for neighbour, cell in zip(other.amounts, cells, strict=True):
            if abs(neighbour.end - amount.end) <= 2:
                yield cell


if __name__ == "__main__":
    sys.exit(main())
