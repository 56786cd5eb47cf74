"""Edits a Word file in place, as tracked changes. Start at `edit_document` in `edit.py`.

1. `view.py` reads the file with the reader behind `read_file`, and knows where each character came from.
2. `matches.py` finds `old_text` in that text, and `lines.py` takes the lines around it apart.
3. `steps.py` works out the least that turns those lines into the new ones.
4. `inline.py` and `blocks.py` take those steps in the XML, with the marks of `revisions.py`.
5. `word_file.py` saves the parts that were touched, and copies the others.
"""
