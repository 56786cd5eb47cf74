"""What stands above a passage and says what it is about, where the file does not mark it as a heading."""

import re
from itertools import islice

_TITLE_LINES = 4
_MOST_TITLE_WORDS = 10
_MOST_TITLE_CHARS = 100
_MOST_HEADER_CHARS = 500
_SENTENCE_ENDS = tuple(".,;?!。？！")
_TABLE_SUFFIXES = (".csv", ".tsv")
_FIRST_ROW = re.compile(r"^(?!\|).*\n(\|.*)", re.MULTILINE)


def page_title(page_start: str) -> str:
    """Those of a page's first lines that look like a title: short, and no part of a sentence."""
    lines = filter(None, (line.split() for line in page_start.split("\n")))
    titles = []
    for words in islice(lines, _TITLE_LINES):
        line = " ".join(words)
        if is_table_row(line) or len(words) > _MOST_TITLE_WORDS or len(line) > _MOST_TITLE_CHARS:
            break
        if not line[0].islower() and not line.endswith(_SENTENCE_ENDS):
            titles.append(line)
    return " ".join(titles)


def file_title(text: str) -> str:
    """A text's first line, if it is short. That is most often its title or its subject."""
    line = text.lstrip().partition("\n")[0]
    return line if len(line) <= _MOST_TITLE_CHARS else ""


def is_table_row(line: str) -> bool:
    return line.startswith("|")


class TableHeaders:
    """Follows a file's passages, to give the later rows of a table their header."""

    def __init__(self, path: str) -> None:
        self._is_one_table = path.lower().endswith(_TABLE_SUFFIXES)
        self._header = ""

    def advance(self, passage: str, *, follows_directly: bool) -> str:
        """Take the next passage, and return the first row of the table that it continues, or ""."""
        first_line = passage.partition("\n")[0]
        if self._is_one_table:
            above = self._header
            self._header = above or first_line[:_MOST_HEADER_CHARS]
            return above
        above = self._header if follows_directly and is_table_row(first_line) else ""
        last_line = passage.rstrip().rpartition("\n")[2]
        if is_table_row(last_line):
            headers = [above or first_line, *_FIRST_ROW.findall(passage)]
            self._header = headers[-1][:_MOST_HEADER_CHARS]
        else:
            self._header = ""
        return above
