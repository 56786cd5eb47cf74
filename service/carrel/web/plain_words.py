"""Rewording the core's sentences, which are written for programs and models, for people.

Ids, backticks and advice about arguments go. What stands in quotation marks is the user's own text, and stays.
"""

import re

from carrel.db.stored_values import ID_PATTERN
from carrel.documents.document_text import CAN_BE_LOOKED_AT

QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
_NEEDS_OCR = "which only `carrel[ocr]` reads"
_KINDS = "case|checkpoint|message|migration|ref|session|token|user|ws"
_ANY_ID = f"(?:{ID_PATTERN}|migration_[0-9]+_[0-9a-f]{{8}})"  # that of a Cursor migration is shorter
_ID = rf"(?<![\w/.-])(?=(?:{_KINDS})_){_ANY_ID}(?![\w/-]|\.\w)"  # and not a part of a file's name
_PIECE = re.compile(
    rf"(?P<aside> \({_ID}\)|{re.escape(CAN_BE_LOOKED_AT)})"
    rf"|(?P<ocr>{re.escape(_NEEDS_OCR)})"
    rf"|(?:(?P<article>[Tt]he|no) (?:case|session|migration) (?P<quote>')?)?(?P<id>{_ID})(?(quote)')"
    rf"|{QUOTED}"
    r"|`(?P<code>[^`]+)`"
)
_FOR_PROGRAMS = re.compile(r"`[a-z_]+`|\b[a-z]+_(?:files?|directory|script|history|passages)\b|\b\w+=\w")
_SENTENCE = re.compile(rf"(?:{QUOTED}|.)+?(?:[.?](?= |$)|$)", re.DOTALL)
_NOUNS = {"migration": "move or copy", "ws": "workspace", "ref": "reference"}


def plain(text: str) -> str:
    """A statement of the core's, such as an error's detail or the reason why a file was skipped."""
    return _PIECE.sub(_reworded, text)


def plain_advice(hint: str) -> str:
    """A hint, without those of its sentences that name a tool or an argument."""
    sentences = _SENTENCE.findall(hint)
    kept = [each for each in sentences if not _FOR_PROGRAMS.search(re.sub(QUOTED, "", each))]
    return plain("".join(kept).strip())


def _reworded(piece: re.Match[str]) -> str:
    if piece["aside"]:
        return ""
    if piece["ocr"]:
        return "and this server is not set up to recognise text"
    if piece["id"]:
        kind = piece["id"].partition("_")[0]
        noun = _NOUNS.get(kind, kind)
        if piece["article"] == "no":
            return f"no such {noun}"
        before = piece.string[: piece.start()]
        starts_sentence = not before or before.endswith(". ")
        return f"That {noun}" if starts_sentence else f"that {noun}"
    return piece["code"] or piece[0]
