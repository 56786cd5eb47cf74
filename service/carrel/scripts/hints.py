"""Hints for a script that has failed on something which its Python lacks. Each names what is there instead."""

import difflib
import re
from collections.abc import Collection

MODULES = (
    "base64 bisect calendar collections copy csv dataclasses datetime decimal difflib email fnmatch functools glob "
    "hashlib heapq io itertools json math operator os pathlib pprint random re shutil statistics string textwrap "
    "time tomllib types typing unicodedata uuid"
)

_TABLES = (
    "read_table(path, sheet) gives a CSV's or a workbook's rows as lists. write_table(path, rows) writes them, and "
    'set_cells(path, {"B5": 900}) changes cells. Group and sum with dicts, Counter and statistics.'
)
_WORD = (
    'read_text(path) gives its text, write_file("a.docx", markdown) makes one, and '
    "edit_file(path, old_text, new_text) changes one."
)
_PDF = 'read_text(path) gives its text, read_file(path, pages="2") a page, and write_file("a.pdf", markdown) makes one.'
_PARTS = 'list_files("a.zip") lists it, read_text("a.zip/b.pdf") reads a part, copy_file("a.zip/", "to") unpacks it.'
_FOR_MODULES = {
    "pandas numpy polars openpyxl xlrd xlsxwriter xlwt scipy sqlite3 duckdb tabulate": _TABLES,
    "docx docx2txt mammoth": _WORD,
    "PyPDF2 pypdf fitz pymupdf pdfplumber pdfminer reportlab fpdf": _PDF,
    "pptx odf pytesseract PIL cv2": "read_text(path) gives the text of any document or picture.",
    "matplotlib seaborn plotly": "Scripts draw no charts. Write a table with write_table, or SVG as text.",
    "zipfile tarfile gzip": _PARTS,
    "email mailbox extract_msg smtplib": 'read_text("a.eml") gives a mail with its headers, and "a.eml/b.pdf" is an '
    "attachment. Write a new mail as plain text.",
    "icalendar ics vobject yaml configparser": "Read it as text, and take its lines apart with split or re.",
    "xml lxml bs4 html": 'read_file(path, view="text")["content"] is the text of a page. Use re for its markup.',
    "rapidfuzz fuzzywuzzy thefuzz Levenshtein": "Use difflib.get_close_matches, or SequenceMatcher's ratio.",
    "dateutil": "Use datetime.strptime, timedelta, timezone and calendar.monthrange.",
    "pytz zoneinfo": "There are no named zones. Use timezone(timedelta(hours=2)), with the offset on that date.",
    "subprocess socket requests urllib http httpx multiprocessing threading": "A script has no network and no other "
    "programs. search_files, list_files, copy_file and move_file do the shell's work.",
    "tempfile": "Keep it in a variable, or write a file and delete it before the end.",
    "carrel tools": "The tools are functions already. Leave the import out.",
    "fractions": "Use decimal.Decimal.",
    "enum abc traceback contextlib logging warnings locale argparse": "Leave it out, and use plain values and print.",
    "secrets": "Use random or hashlib.",
    "chardet codecs": "read_text(path) detects the encoding, and open takes `encoding`.",
}
_FOR_MESSAGES = {
    r"generator is worked out whole": "Let it end, and have it yield a new list or dict each time.",
    r"yield": "Use yield only as a statement. Or append to a list, and return that.",
    r"'del'": "Set the attribute to None.",
    r"method decorators": "Use plain methods and functions.",
    r"subclassing": "Raise ValueError or RuntimeError, and wrap a dict or a list in place of inheriting from it.",
    r"name 'super'": "Call the base class by its name: Base.__init__(self).",
    r"name '(dir|vars|globals|locals|help)'": "Print the value itself.",
    r"name 'input'": "A script cannot ask. Put the value into the code.",
    r"name 'bytearray'": "Use bytes, or a list of numbers.",
    r"cannot suspend": "Files and tools cannot be used in a callback. Compute those values in a loop first.",
    r"is not an iterator": "Wrap it in iter().",
    r"update modes": "Read the file, and then write it anew.",
    r"unknown encoding": 'Give it to the file: open(path, "w", encoding="cp1252"). read_text(path) detects it.',
    r"_carrel_difflib|SequenceMatcher": "difflib has get_close_matches and SequenceMatcher(None, a, b).ratio(). "
    'compare_files(path, other)["diff"] shows the changed words.',
    r"(name|attribute) '(Template|Formatter)'": 'Use text.format(**values), or text.replace("$name", value).',
    r"'datetime.timedelta' and 'float'|'float' and 'datetime.timedelta'": "Compute with its total_seconds(), and "
    "make a timedelta(seconds=…) of the result.",
    r"attribute '(A|ASCII)'": "Spell the set out, as in [0-9A-Za-z_].",
    r"'PosixPath' and 'PosixPath'": "Compare them as strings, with str(path).",
    r"'(dict|list|set)' object has no attribute '(get|append|add|__\w+__)'": "A method is no value here. Use a lambda.",
    r"_carrel_email": "`email` only reads mail, and decodes its headers. Write a new mail as plain text.",
    r"Sniffer": "read_table(path) detects the delimiter.",
    r"module 'os' has no attribute '(system|popen)": "A script runs no programs. Use search_files and list_files.",
    r"(name|attribute) '(astuple|fields)'": "Use dataclasses.asdict.",
    r"cmp_to_key": "Sort by a key that is a tuple.",
    r"between instances of 'NoneType'|and 'NoneType'|'NoneType' and": "An empty cell is None. Test for it first.",
    r"^TypeError: list indices": "read_table gives lists. For dicts: head, *rows = table, then dict(zip(head, row)).",
    r"'dict' object has no attribute '(split|strip|lower)|unhashable type: 'slice'": "A tool gives a dict. "
    "read_text(path) gives a file's text.",
    r"^SyntaxError": "Correct that line.",
    r"^NotImplementedError|not yet supported": "This Python lacks that. Write it with plain loops and functions.",
}


def hint_for(message: str, functions: Collection[str]) -> str:
    """The hint for an exception, which is given as its type and its message."""
    if missing := re.match(r"ModuleNotFoundError: No module named '(\w+)", message):
        for modules, hint in _FOR_MODULES.items():
            if missing[1] in modules.split():
                return hint
        return f"The modules are: {', '.join(MODULES.split())}. The tools are functions, and need no import."
    for pattern, hint in _FOR_MESSAGES.items():
        if re.search(pattern, message):
            return hint
    if unknown := re.match(r"NameError: name '(\w+)", message):
        if close := difflib.get_close_matches(unknown[1][:50], functions, n=1):
            return f"Did you mean {close[0]}?"
        return f"Define or import it first: nothing is kept between scripts. The functions are: {', '.join(functions)}."
    if re.match(r"AttributeError|ImportError", message):
        return (
            "Check the value's type. If it is right, this Python lacks that name, so do it in a plainer way."
        )
    return "Correct the script, and run all of it again."
