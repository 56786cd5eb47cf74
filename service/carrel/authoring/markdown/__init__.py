"""Makes a Word file or a PDF from Markdown. All of this runs in the authoring process.

Start at `make.py`. The text is parsed once (`blocks.py`, `inlines.py`) into the values of `tree.py`, from which
`docx/` and `pdf.py` each write their format. Neither ever puts the text where it could be taken for code.
"""
