"""Other people's documents, each held against what another program reads in it.

Run `python -m checks.samples FOLDER...`. It needs poppler-utils, LibreOffice (Writer, Calc and Impress),
uchardet and libemail-outlook-message-perl. A DOCX with pandoc's `.native` file beside it is held against
that too. It prints each file that was not simply read rightly, and exits with 1 if one was misread silently.
"""

import email.policy
import html
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from carrel.errors import CarrelError
from carrel.tools.tool import ToolResult
from checks.session import Session, new_session

RIGHT = "read rightly"
SAID = "read in part, and said so"
SILENT = "misread silently"
REFUSED = "refused"

_WRITTEN = (".docx", ".doc", ".odt", ".rtf")
_SLIDES = (".pptx", ".ppt", ".odp")
_SHEETS = (".xlsx", ".xls", ".ods")
_SUFFIXES = (*_WRITTEN, *_SLIDES, *_SHEETS, ".pdf", ".epub", ".html", ".msg", ".csv")
# Words, and the signs that carry meaning: currencies, comparisons, tick boxes. Chinese has no spaces.
_TOKEN = re.compile(r"[\u3000-\u9fff]|[^\W_\u3000-\u9fff]+|[$%£€\u2200-\u22ff\u2610-\u2612]")
_STRING = r'"((?:[^"\\]|\\.)*)"'
_NATIVE = re.compile(rf"Str\s+{_STRING}|Code\w*\s*\(.*?\)\s*{_STRING}|{_STRING}|(\w+|\)\s*,\s*\()", re.DOTALL)
_WITHIN_A_WORD = ("Emph", "Strong", "Underline", "SmallCaps", "Subscript", "Span", "Link")
_LIST_ITEM = re.compile(r"^ {4,}(\(?\w{1,4}(?:\.\d+)*[.)]?) (\w+)", re.MULTILINE)


def main(folders: list[str]) -> int:
    os.environ["CARREL_OCR"] = "false"  # the other programs recognise nothing either
    files = [
        path for folder in folders for path in sorted(Path(folder).rglob("*")) if path.suffix in _SUFFIXES
    ]
    if not files:
        sys.exit("Name one or more folders that hold documents.")
    outcomes: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory() as folder, new_session(Path(folder, "data")) as session:
        copies = [session.root / f"{number}{path.suffix}" for number, path in enumerate(files)]
        for path, copy in zip(files, copies, strict=True):
            shutil.copy(path, copy)
        scratch = Path(folder)
        _convert([copy for copy in copies if copy.suffix in _WRITTEN], "txt:Text (encoded):UTF8", scratch)
        _convert([copy for copy in copies if copy.suffix in _SLIDES], "fodp", scratch)
        _convert([copy for copy in copies if copy.suffix in _SHEETS], "html", scratch)
        for path, copy in zip(files, copies, strict=True):
            outcome, detail = _judge(session, path, scratch / copy.name)
            outcomes.setdefault(path.suffix, Counter())[outcome] += 1
            if outcome != RIGHT:
                print(f"{path.name}: {outcome}. {detail}")
    print(f"\n| format | {RIGHT} | {SAID} | {SILENT} | {REFUSED} |\n|---|---|---|---|---|")
    for suffix, counts in sorted(outcomes.items()):
        print(f"| {suffix} | {' | '.join(str(counts[each]) for each in (RIGHT, SAID, SILENT, REFUSED))} |")
    return int(any(counts[SILENT] for counts in outcomes.values()))


def _judge(session: Session, path: Path, converted: Path) -> tuple[str, str]:
    try:
        replies = list(session.pages("read_file", path=converted.name, view="text"))
    except CarrelError as error:
        return REFUSED, error.detail.partition(". ")[2]
    text = "".join(reply["content"] for reply in replies)
    if path.suffix == ".pdf":
        faults = list(_faults_in_pdf(path, text, replies))
    else:
        faults = _missing(_truth(path, converted), text)
        if path.suffix in _WRITTEN:
            faults += _faults_in_numbers(converted.with_suffix(".txt").read_text("utf-8-sig"), text)
    said = replies[0].get("unread", "")
    if faults:
        # What a reply says of a picture or an attachment does not excuse a word that is missing.
        return SAID if "\ufffd" in said else SILENT, f"{said} Missing: {' '.join(faults[:12])}".strip()
    return SAID if said else RIGHT, said


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).replace("\xad", "").casefold())


def _missing(truth: str, text: str) -> list[str]:
    return list(Counter(_tokens(truth)) - Counter(_tokens(text)))


def _faults_in_numbers(truth: str, text: str) -> list[str]:
    """LibreOffice writes each list item indented, after its number."""
    items = Counter(f"{label} {word}" for label, word in _LIST_ITEM.findall(truth) if not label.isalnum())
    return [item for item, count in items.items() if text.count(item) < count]


def _faults_in_pdf(path: Path, text: str, replies: list[ToolResult]) -> Iterator[str]:
    starts = {page["page"]: page["line"] for reply in reversed(replies) for page in reply["pages"]}
    lines = text.split("\n")
    for number, truth in enumerate(_output("pdftotext", path, "-").decode().split("\f")[:-1], 1):
        if number in replies[0].get("unread_pages", []):
            continue
        ours = "".join(
            _tokens("\n".join(lines[starts[number] - 1 : starts.get(number + 1, len(lines) + 1) - 1]))
        )
        # The two programs put spaces and hyphens differently, so a word may be anywhere in the page's letters.
        yield from (word for word, count in Counter(_tokens(truth)).items() if ours.count(word) < count)
        if len(_tokens(truth)) < 10 and _ink(path, number) > 0.05:
            yield f"(what page {number} shows)"


def _ink(path: Path, page: int) -> float:
    """The share of the drawn page that is not white."""
    drawn = _output("pdftoppm", "-gray", "-scale-to", "400", "-f", str(page), "-l", str(page), path)
    pixels = drawn.split(b"\n", 3)[3]
    return sum(shade < 200 for shade in pixels) / len(pixels)


def _truth(path: Path, converted: Path) -> str:
    for native in (path.with_suffix(".native"), path.with_name(f"{path.stem}_accept.native")):
        if native.exists():
            return _from_native(native.read_text())
    match path.suffix:
        case ".html":
            return _from_html(path.read_text())
        case ".epub":
            with zipfile.ZipFile(path) as book:
                chapters = (name for name in book.namelist() if name.endswith("html") and "nav" not in name)
                return "\n".join(_from_html(book.read(name).decode()) for name in chapters)
        case ".msg":
            mail = email.message_from_bytes(
                _output("msgconvert", "--outfile", "-", path), policy=email.policy.default
            )
            return f"{mail['from']} {mail['subject']} {mail.get_body(('plain',)).get_content()}"
        case ".csv":
            encoding = _output("uchardet", path).decode().strip()
            return path.read_text({"SHIFT_JIS": "cp932"}.get(encoding, encoding))  # as Windows extends it
    if path.suffix in _SLIDES:
        slides = converted.with_suffix(".fodp").read_text().partition("<office:body>")[2]
        paragraphs = re.findall(r"(?s)<text:p\b[^>]*(?<!/)>.*?</text:p>", slides)
        return _from_html(re.sub(r"</?text:span[^>]*>", "", " ".join(paragraphs)))
    if path.suffix in _SHEETS:
        tables = re.findall(r"(?s)<table.*?</table>", converted.with_suffix(".html").read_text())
        return _from_html(" ".join(tables))
    return converted.with_suffix(".txt").read_text("utf-8-sig")


def _from_html(source: str) -> str:
    shown = re.sub(r"(?is)<(head|script|style|svg)\b.*?</\1>|<!--.*?-->", " ", source)
    shown = re.sub(r"</a>(?=<)", " ", shown)  # a menu's links are set apart by its styles
    joined = re.sub(r"(?i)</?(?:a|b|i|em|strong|span|code|kbd|font)\b[^>]*>", "", shown)
    return html.unescape(re.sub(r"<[^>]*>", " ", joined))


def _from_native(source: str) -> str:
    """The text in pandoc's syntax tree. Other strings, such as ids and targets, are left out."""
    text = ""
    for word, code, other, constructor in _NATIVE.findall(source):
        parts_words = constructor not in ("", *_WITHIN_A_WORD) or other == "insertion"
        text += word + code + " " * parts_words

    def unescaped(found: re.Match[str]) -> str:
        return (
            chr(int(found[1]))
            if found[1].isdigit()
            else {"&": "", "n": " ", "t": " "}.get(found[1], found[1])
        )

    return re.sub(r"\\(\d+|.)", unescaped, text)


def _convert(sources: list[Path], kind: str, scratch: Path) -> None:
    if sources:
        profile = f"-env:UserInstallation={(scratch / 'profile').as_uri()}"
        _output("soffice", profile, "--headless", "--convert-to", kind, "--outdir", scratch, *sources)


def _output(*command: str | Path) -> bytes:
    return subprocess.run(command, check=True, capture_output=True).stdout


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
