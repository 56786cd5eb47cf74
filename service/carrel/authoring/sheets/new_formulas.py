"""Checks a formula that a caller gives, and spells it as a file stores it."""

import re
from functools import cache

import formualizer
from xlsxwriter.worksheet import Worksheet

from carrel.authoring.sheets.sheet_xml import Sheet
from carrel.authoring.sheets.tables import some
from carrel.authoring.sheets.workbook_xml import Workbook
from carrel.documents.formats.sheets import references
from carrel.errors import CarrelError, quoted

_MOST_CHARACTERS = 8192
_REACHES_OUTSIDE = re.compile(
    r"WEBSERVICE|HYPERLINK|IMAGE|INDIRECT|RTD|DDE|CALL|REGISTER(\.ID)?|EXEC(UTE)?|EVALUATE|RUN|PY|SQL\..*|"
    r"STOCKHISTORY|TRANSLATE|DETECTLANGUAGE|COPILOT|AI|INFO|CUBE(VALUE|MEMBER.*|SET.*|KPI.*|RANKED.*)|"
    r"IMPORT(XML|HTML|DATA|FEED|RANGE|TEXT|CSV)|GOOGLE(FINANCE|TRANSLATE)|(COM|ORG)\..*"
)
_TAKES_RANGES = re.compile(
    r"(SUM|COUNT|AVERAGE|MIN|MAX)(A|IFS?|BLANK)?|SUMPRODUCT|SUBTOTAL|PRODUCT|MEDIAN|[VHX]?LOOKUP|X?MATCH|INDEX|"
    r"(STDEV|VAR|RANK|PERCENTILE|QUARTILE).*|LARGE|SMALL|X?NPV|X?IRR|TEXTJOIN|CONCAT|AND|OR|ROWS|COLUMNS"
)
_THIS_ROW = re.compile(r"\[@\[?(.*?)\]?\]")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SYNTAX_HINT = "Write it as in English Excel, with commas between arguments: IF(B2>0, SUM(C2:C9), 0)."
_OUTSIDE_HINT = "A formula may use only this workbook's cells. Compute the value, and write that."


def stored_form(source: str, book: Workbook, sheet: Sheet, place: str) -> str:
    """Return a formula as a file stores it, or refuse it. `place` is its cell, for messages."""
    text = source.strip().removeprefix("=")

    def refusal(fault: str, hint: str) -> CarrelError:
        return CarrelError(
            "invalid_argument", f"The formula for {place}, {quoted(source, 80)}, {fault}.", hint
        )

    if len(text) > _MOST_CHARACTERS or _CONTROL.search(text):
        raise refusal(f"has control characters, or more than {_MOST_CHARACTERS:,}", "Shorten it.")
    tokens = list(references.TOKEN.finditer(text))
    for token in tokens:
        word = references.plain_function_name(token["function"] or token["name"] or "")
        named_sheet = references.sheet_of(token)
        is_call = token["function"] or not book.meaning_of(word, sheet)
        if token["sign"] == "|" or "[" in named_sheet or (is_call and _REACHES_OUTSIDE.fullmatch(word)):
            raise refusal("can reach outside the workbook", _OUTSIDE_HINT)
        if named_sheet and not all(map(book.sheet_named, named_sheet.split(":"))):
            names = some((quoted(each.name) for each in book.sheets), 30)
            hint = f"The sheets are {names}. A name with a space needs quotes: 'Cash flow'!B2."
            raise refusal(f"refers to {quoted(named_sheet)}, which is no sheet of this workbook", hint)
        if token["columns"] and (token["table"] or "").casefold() not in book.tables:
            raise refusal("refers to another file, or to no table of this workbook", _OUTSIDE_HINT)
        if token["sign"] in ("@", "#", "!", "'"):
            raise refusal(f"has a stray {token['sign']}", _SYNTAX_HINT)
    has_variables = any(
        references.plain_function_name(each["function"] or "") in ("LET", "LAMBDA") for each in tokens
    )
    stored = references.TOKEN.sub(lambda token: _stored_token(token, book, sheet, has_variables), text)
    try:
        formualizer.parse(f"={stored}")
    except (formualizer.ParserError, formualizer.TokenizerError):
        raise refusal("does not parse", _SYNTAX_HINT) from None
    if not tokens:
        raise refusal("is empty", _SYNTAX_HINT)
    return stored


def works_on_arrays(text: str) -> bool:
    """Whether a formula computes with a range cell by cell, as `SUM(A1:A9*B1:B9)` does.

    Unless it is stored as an array formula, a spreadsheet takes only the cell in the formula's own row.
    """
    tokens = list(references.TOKEN.finditer(text))
    calls = [""]
    for index, token in enumerate(tokens):
        if token["function"]:
            calls.append(references.plain_function_name(token["function"]))
        elif token["sign"] == "(":
            calls.append(calls[-1] if calls[-1] == "SUMPRODUCT" else "")
        elif token["sign"] == ")":
            calls.pop()
        elif _may_be_range(token) and calls[-1] != "SUMPRODUCT":
            is_argument = _TAKES_RANGES.fullmatch(calls[-1]) and tokens[index - 1][0][-1] in "(,"
            if not is_argument or tokens[index + 1][0] not in ",)":
                return True
    return False


def _may_be_range(token: re.Match[str]) -> bool:
    if token["columns"]:
        return "#this row" not in token["columns"].lower()
    return ":" in (token["area"] or "") or (token["name"] or "TRUE").upper() not in ("TRUE", "FALSE")


def _stored_token(token: re.Match[str], book: Workbook, sheet: Sheet, has_variables: bool) -> str:
    if token["function"]:
        return _with_prefix(references.plain_function_name(token["function"]))
    if token["area"]:
        return token[0].removesuffix(token["area"]) + token["area"].upper()
    if token["columns"] and (found := _THIS_ROW.fullmatch(token["columns"])):
        return f"{token['table']}[[#This Row],[{found[1]}]]"
    name = token["name"] or ""
    is_known = (
        name.upper() in ("", "TRUE", "FALSE") or name.startswith("_xlpm.") or name.casefold() in book.tables
    )
    if has_variables and not is_known and not book.meaning_of(name, sheet):
        return f"_xlpm.{name}"
    return token[0]


@cache
def _with_prefix(function: str) -> str:
    """Return the start of a call, with the prefix that a file needs before a function that is newer than 2007."""
    return str(Worksheet()._prepare_formula(f"{function}(", expand_future_functions=True))
