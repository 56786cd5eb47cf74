"""The second search of 100 PDF files beside pdfgrep without its cache, and the first of filings that were uploaded.

It also times the picture of a page. It needs pdfgrep, pdftoppm,
the manuals that `checks.documents` names, and the filings that `benchmarks.question_sets` does.
"""

import io
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice

import pypdfium2

from benchmarks.bench import Bench
from benchmarks.question_sets import filings
from benchmarks.rows import Row, faster, megabytes, seconds, under, within
from benchmarks.servers import Session, carrel
from benchmarks.timing import agree, alternate, median_time, timed
from checks.documents import manuals

PAGES = 10
WORD = "environment"

Pages = set[tuple[str, int]]


def rows(bench: Bench) -> Iterator[Row]:
    bench.program("pdfgrep")
    pdfs = list(islice(chapters(PAGES), bench.size(100, quick=10)))
    with carrel(bench.scratch / "data") as server:
        session, files = Session(server), f"{len(pdfs)} PDFs of {PAGES} pages"
        for number, data in enumerate(pdfs):
            (session.root / f"{number:03}.pdf").write_bytes(data)
        server.settle()
        search, pdfgrep = (partial(timed, partial(each, session)) for each in (_search, _pdfgrep))
        yield under(f"First search of {files}", search(), seconds)
        ours, theirs = alternate(bench.size(3, quick=1), search, pdfgrep)
        pages = _pdfgrep(session)
        agree(WORD, pdfgrep=pages, carrel=_search(session) & pages)
        yield faster(f"Repeated search of {files}", ours, "pdfgrep", theirs, 20)
    yield from _after_upload(bench)
    yield _page_pictures(bench)


def _page_pictures(bench: Bench) -> Row:
    """Both make a JPEG of 150 pixels an inch, which is quicker for pdftoppm than a PNG."""
    pdftoppm = bench.program("pdftoppm", "poppler-utils")
    pages = range(1, bench.size(20, quick=3) + 1)
    with carrel(bench.scratch / "pictures", ocr=False) as server:
        session = Session(server)
        filing = session.root / "filing.pdf"
        filing.write_bytes(next(iter(filings().values())))
        server.settle()

        def show() -> None:
            for page in pages:
                session.call("read_file", path=filing.name, view="image", pages=str(page))

        def convert() -> None:
            for page in map(str, pages):
                command = [pdftoppm, "-jpeg", "-f", page, "-l", page, str(filing)]
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

        show()  # the first call also starts a parser
        ours, theirs = alternate(bench.size(5, quick=2), partial(timed, show), partial(timed, convert))
    return within(f"Pictures of {len(pages)} pages of a filing, one by one", ours, "pdftoppm", theirs, 1.5)


def _after_upload(bench: Bench) -> Iterator[Row]:
    files = dict(islice(filings().items(), bench.size(None, quick=3)))
    with carrel(bench.scratch / "uploaded", ocr=False) as server:
        session = Session(server)
        for name, data in files.items():
            session.http.upload(f"{session.workspace}/files/{name}", len(data), [data])
        time.sleep(bench.size(60, quick=10))
        idle = server.process.memory_info().rss
        search = partial(session.call, "search_files", pattern="force majeure")
        first = timed(search)
        server.settle()
        work = f"First search of {len(files)} filings, a minute after their upload"
        yield within(work, [first], "a repeated one", [median_time(search, 1)], 3)
        yield under("The idle worker then", idle, megabytes, 120e6)


def chapters(pages: int) -> Iterator[bytes]:
    """Different pages in each file, since copies would share one cached text."""
    for data in manuals().values():
        manual = pypdfium2.PdfDocument(data)
        for start in range(0, len(manual) - pages, pages):
            chapter, saved = pypdfium2.PdfDocument.new(), io.BytesIO()
            chapter.import_pages(manual, list(range(start, start + pages)))
            chapter.save(saved)
            yield saved.getvalue()


def _search(session: Session) -> Pages:
    matches = session.collect("search_files", "matches", pattern=WORD, limit=1000)
    return {(match["path"], match["page"]) for match in matches}


def _pdfgrep(session: Session) -> Pages:
    rows = subprocess.run(["pdfgrep", "-rnHo", WORD, "."], cwd=session.root, capture_output=True).stdout
    fields = (row.split(":") for row in rows.decode().splitlines())
    return {(path.removeprefix("./"), int(page)) for path, page, _ in fields}
