"""Reading a file of each format, beside markitdown. Both are warm libraries here, and neither has a cache.

The files are made anew, or are those in the folder that FORMATS_FOLDER names. It needs LibreOffice to make them.
"""

import io
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pptx

from benchmarks.bench import Bench
from benchmarks.rows import Row, faster, seconds, under
from benchmarks.timing import WrongAnswerError, interleave, median_time
from carrel.documents import format_table
from carrel.documents.limits import Limits
from carrel.documents.ocr_batches import Recogniser
from carrel.documents.text_writer import TextWriter
from carrel.text import encodings
from tests.documents import makers
from tests.documents.libreoffice import save_as

PEER = "markitdown"
PEER_EXTRAS = "[outlook,pptx,xls,xlsx]"
PEER_VERSION = "0.1.9"
LAST_WORD = "Schlusswort"
_WORDS = "the tenant shall pay rent and any fee within thirty days of notice under this lease für Kündigung"


def rows(bench: Bench) -> Iterator[Row]:
    convert = _peer(bench)
    given = os.environ.get("FORMATS_FOLDER")
    for name, data in sorted((_files_in(Path(given)) if given else _made_files(bench)).items()):
        ours, theirs = partial(_read, name, data), partial(convert, name, data)
        work = f"{name}, {len(data) / 1000:,.0f} kB"
        if not given and LAST_WORD not in ours():
            raise WrongAnswerError(f"Carrel did not read {name} to its end.")
        their_text = theirs()
        if their_text and their_text[:40] == data[:40].decode("latin-1"):
            work += f" ({PEER} gives its source)"
        if their_text is None:
            yield under(f"{work} ({PEER} does not read it)", median_time(ours, 0.3), seconds)
        else:
            our_times, their_times = interleave(bench.size(5, quick=1), ours, theirs)
            yield faster(work, our_times, PEER, their_times, 1)


def _read(name: str, data: bytes) -> str:
    """What a parser process does."""
    text = io.BytesIO()
    out = TextWriter(text, Limits("", 200 << 20, 60, "modern_web"), Recogniser([], 0))
    out.read(_kind_of(name, data) or "", data)
    out.finish()
    return text.getvalue().decode()


def _kind_of(name: str, data: bytes) -> str | None:
    head = data[: encodings.HEAD]
    return (
        format_table.kind_of_binary(head, name)
        if encodings.is_binary(head)
        else format_table.kind_of_text(head, name, markup=True)
    )


def _peer(bench: Bench) -> Callable[[str, bytes], str | None]:
    sys.path.append(str(bench.python_peer(PEER + PEER_EXTRAS, PEER_VERSION)))
    warnings.simplefilter("ignore")
    import markitdown

    converter = markitdown.MarkItDown()

    def convert(name: str, data: bytes) -> str | None:
        about = markitdown.StreamInfo(extension=Path(name).suffix)
        try:
            return converter.convert_stream(io.BytesIO(data), stream_info=about).markdown
        except markitdown.MarkItDownException:
            return None

    return convert


def _files_in(folder: Path) -> dict[str, bytes]:
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    return {
        name: data
        for name, data in files.items()
        if _kind_of(name, data) not in (None, "pdf", "docx", "picture")
    }


def _made_files(bench: Bench) -> dict[str, bytes]:
    bench.program("soffice", "libreoffice")
    choose = random.Random(1).choices
    lines = [" ".join(choose(_WORDS.split(), k=40)) for _ in range(bench.size(500, quick=50))] + [LAST_WORD]
    page = "<!DOCTYPE html><meta charset=utf-8>" + "".join(
        f"<h2>Clause {number}</h2><p>It is <b>agreed</b> that {line}</p>" for number, line in enumerate(lines)
    )
    letter = "\n\n".join(lines[-20:])
    mail = makers.mail(letter, cte="quoted-printable")
    mail.add_alternative("".join(f"<p>{line}</p>" for line in lines[-20:]), subtype="html")
    files = {
        "page.html": page.encode(),
        "mail.eml": mail.as_bytes(),
        "mail.msg": makers.compound_file(makers.outlook({0x37: "Offer", 0x1000: letter})),
        "fees.xlsx": makers.workbook(partial(_fill, lines)),
        "talk.pptx": _deck(lines[-40:]),
    }
    files["bundle.zip"] = makers.archive(
        {name: files[name] for name in ("page.html", "fees.xlsx", "talk.pptx")}
    )
    return files | save_as(
        [
            (
                "lease.txt",
                "\n".join(lines).encode("utf-8-sig"),
                ["lease.doc", "lease.odt", "lease.rtf", "lease.epub"],
            ),
            ("fees.xlsx", files["fees.xlsx"], ["fees.xls", "fees.ods"]),
            ("talk.pptx", files["talk.pptx"], ["talk.ppt", "talk.odp"]),
        ]
    )


def _fill(lines: list[str], book: Any) -> None:
    sheet = book.add_worksheet("Fees")
    formats = [
        book.add_format({"num_format": code}) for code in ("d mmm yyyy", "$#,##0.00", "0.0%", "General")
    ]
    for row, line in enumerate(lines * 10):
        sheet.write_row(row, 0, [line[:40], f"Matter {row}"])
        for column, value in enumerate((45000 + row, row * 17.35, row / 9000, row)):
            sheet.write(row, column + 2, value, formats[column])


def _deck(lines: list[str]) -> bytes:
    deck, saved = pptx.Presentation(), io.BytesIO()
    for line in lines:
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = line[:30]
        slide.placeholders[1].text = line.replace(" the ", "\n")
        slide.notes_slide.notes_text_frame.text = line
    deck.save(saved)
    return saved.getvalue()
