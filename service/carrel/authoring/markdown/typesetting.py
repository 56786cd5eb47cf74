"""The one call of the typesetter, Typst. Its programs are Carrel's own, and a user's text is only ever their data."""

from functools import cache
from pathlib import Path

import typst


def typeset(program: str, inputs: dict[str, str], *, dpi: float | None = None) -> bytes:
    """Run a program that reads `sys.inputs`. Returns a PDF or, with `dpi`, its one page as a PNG.

    The PDF is PDF/A, so a letter that no font has raises `typst.TypstError`, and is not drawn as a box.
    """
    compiler = typst.Compiler(
        program.encode(),
        root=Path(__file__).parent,  # by default a program could read all below the current folder
        font_paths=_fonts(),
        sys_inputs=inputs,
    )
    output = compiler.compile(format="png", ppi=dpi) if dpi else compiler.compile(pdf_standards="a-2b")
    assert isinstance(output, bytes)
    return output


@cache
def _fonts() -> typst.Fonts:
    """Typst's own fonts and the machine's. Finding them takes longer than setting a letter does."""
    return typst.Fonts()
