"""Real PDF and DOCX files, searched for ten words, beside pdftotext and LibreOffice.

Run `python -m checks.documents`. It needs poppler-utils, libreoffice-writer and some of Debian's doc
packages (bash-doc, debian-policy, debian-reference-en, r-doc-pdf). It prints every page that
differs, and exits with 1 if it cannot explain one.
"""

import gzip
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from checks.session import Session, new_session

WORDS = "package license default directory configuration environment variable function however specified"

_LARGEST = 2 << 20
_WRITTEN = 8


def manuals() -> dict[str, bytes]:
    """The PDF files that the machine's packages have installed, by name."""
    found = {}
    for path in sorted(Path("/usr/share").rglob("*.pdf*")):
        if (
            path.name.endswith((".pdf", ".pdf.gz"))
            and path.is_file()
            and 50_000 < path.stat().st_size < _LARGEST
        ):
            data = path.read_bytes()
            found[path.name.removesuffix(".gz")] = gzip.decompress(data) if path.suffix == ".gz" else data
    if not found:
        sys.exit("No PDF manuals are installed. Install bash-doc, debian-policy and r-doc-pdf.")
    return found


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, new_session(Path(folder, "data")) as session:
        for name, data in manuals().items():
            (session.root / name).write_bytes(data)
        _save_with_a_word_processor(session.root, Path(folder))
        outcomes = _compare_pdfs(session) + _compare_docx(session, Path(folder))
    print(dict(outcomes))
    return int(outcomes["UNEXPLAINED"] > 0)


def _save_with_a_word_processor(root: Path, scratch: Path) -> None:
    pages = [
        path
        for path in sorted(Path("/usr/share/doc").rglob("*.html"))
        if 30_000 < path.stat().st_size < 90_000
    ]
    sources = []
    for number, page in enumerate(pages[:: max(len(pages) // _WRITTEN, 1)][:_WRITTEN]):
        sources.append(scratch / f"written-{number}.html")
        # Without its links to styles and pictures, the word processor has nothing to fetch.
        sources[-1].write_bytes(re.sub(rb"(?is)<\?xml.*?>|<(?:link|img)\b.*?>", b"", page.read_bytes()))
    _convert(sources, "docx:MS Word 2007 XML", root, scratch, "--infilter=HTML (StarWriter)")
    _convert(sorted(root.glob("*.docx")), "pdf", root, scratch)


def _convert(sources: list[Path], kind: str, target: Path, scratch: Path, *options: str) -> None:
    profile = f"-env:UserInstallation={(scratch / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", *options, "--convert-to", kind, "--outdir", target, *sources]
    subprocess.run(command, check=True, capture_output=True)


def _found(session: Session, word: str, glob: str) -> list[tuple[str, int, str]]:
    pages = list(session.pages("search_files", pattern=word, glob=glob, limit=1000))
    if skipped := [each for page in pages for each in page["skipped"] if each["cause"] != "partly"]:
        sys.exit(f"Not searched: {skipped}")
    return [
        (match["path"], match.get("page", 0), match["text"]) for page in pages for match in page["matches"]
    ]


def _compare_pdfs(session: Session) -> Counter[str]:
    texts = {}
    for path in sorted(session.root.glob("*.pdf")):
        pages = subprocess.run(["pdftotext", path, "-"], capture_output=True, check=True).stdout.decode()
        texts |= {(path.name, number): text for number, text in enumerate(pages.split("\f"), 1)}
    print(f"{len({name for name, _ in texts})} PDF files, {len(texts)} pages")
    outcomes: Counter[str] = Counter()
    for word in WORDS.split():
        ours = {(name, page) for name, page, _ in _found(session, word, "*.pdf")}
        theirs = {place for place, text in texts.items() if word in text}
        outcomes["PDF pages that both give"] += len(ours & theirs)
        for place in sorted(ours ^ theirs):
            reason = _why(word, texts[place]) if place in ours else "UNEXPLAINED"
            print(
                f"{word!r} in {place[0]} page {place[1]}, only {'ours' if place in ours else 'theirs'}: {reason}"
            )
            outcomes[reason] += 1
    return outcomes


def _why(word: str, their_text: str) -> str:
    """Why pdftotext does not have a word that is on the page."""
    if word in their_text.replace("ﬁ", "fi").replace("ﬂ", "fl"):
        return "pdftotext keeps a ligature"
    starts = "|".join(word[:cut] for cut in range(1, len(word)))
    split = (found[1] for found in re.finditer(rf"({starts})[-\u2010\xad]?\s", their_text))
    if any(re.search(rf"(?<!\S){word[len(start) :]}", their_text) for start in split):
        return "pdftotext leaves the word in two parts"
    return "UNEXPLAINED"


def _compare_docx(session: Session, scratch: Path) -> Counter[str]:
    documents = sorted(session.root.glob("*.docx"))
    _convert(documents, "txt:Text (encoded):UTF8", scratch, scratch)
    print(f"{len(documents)} DOCX files")
    outcomes: Counter[str] = Counter()
    for document in documents:
        theirs = (scratch / f"{document.stem}.txt").read_text("utf-8-sig")
        ours = "".join(page["content"] for page in session.pages("read_file", path=document.name))
        ours = re.sub(r"\[Link: .*?>\]|\[Picture: .*?\]", "", ours)  # LibreOffice's text has neither
        for word in WORDS.split():
            searched = bool(_found(session, word, document.name))
            same = ours.count(word) == theirs.count(word) and searched == (word in theirs)
            outcomes["DOCX word counts that agree" if same else "UNEXPLAINED"] += 1
            if not same:
                print(f"{word!r} in {document.name}: ours {ours.count(word)}, theirs {theirs.count(word)}")
    return outcomes


if __name__ == "__main__":
    sys.exit(main())
