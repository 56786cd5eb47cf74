"""Has Chromium print HTML to PDF, as people do."""

import shutil
import subprocess

from tests.support.needs import missing

_STYLE = """<meta charset="utf-8"><style>
body { font: 11pt "Noto Sans", sans-serif } section { break-after: page }
table { border-collapse: collapse } td, th { padding: 2pt 8pt; vertical-align: top; text-align: start }
.grid td, .grid th { border: 1px solid; padding: 2pt 3pt } .amount { text-align: right }
</style>"""


def printed_by_chromium(folder, pages):
    """Return a PDF with a page for each stretch of HTML."""
    program = shutil.which("chromium") or missing("Chromium is not installed")
    source = folder / "pages.html"
    target = folder / "pages.pdf"
    source.write_text(_STYLE + "".join(f"<section>{page}</section>" for page in pages))
    options = ["--headless", "--no-sandbox", "--no-pdf-header-footer", "--disable-background-networking"]
    places = [f"--user-data-dir={folder / 'profile'}", f"--print-to-pdf={target}", source.as_uri()]
    subprocess.run([program, *options, *places], check=True, capture_output=True, timeout=120)
    return target.read_bytes()
