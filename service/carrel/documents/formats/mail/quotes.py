"""Marks the earlier messages that a reply or a forward holds, where the sender's program did not.

Outlook, and most programs when they forward, only put the earlier message's headers above it.
"""

import re

_FROM = re.compile(r"[\s*|]*(?:from|von|de|da|van|fra|från|od|от|发件人|差出人)\s?[:：]", re.IGNORECASE)
_SUBJECT = re.compile(
    r"^[\s*|]*(?:subject|betreff|objet|asunto|assunto|oggetto|onderwerp|emne|ämne|temat|тема|主题|件名)\s?[:：]",
    re.IGNORECASE | re.MULTILINE,
)
_OF_MAIL_ONLY = re.compile(
    r"\w@\w|^[\s*|]*(?:sent|gesendet|envoyé|enviado|inviato|verzonden)\b", re.IGNORECASE | re.MULTILINE
)
"""What tells a mail's headers from those of a memo."""
_MOST_HEADER_LINES = 12
_NOTICE = "[Quoted from here on, with any answers that were typed into it]"


def mark_earlier_messages(lines: list[str]) -> list[str]:
    """Start every line with `>` from the first quoted headers on. One more line comes first, and says so."""
    for index, line in enumerate(lines):
        if _FROM.match(line) and _are_headers(lines[index : index + _MOST_HEADER_LINES]):
            quoted = [re.sub(r"(?m)^(?=[^\r\n])", "> ", later) for later in lines[index:]]
            quoted[0] = f"{_NOTICE}\n{quoted[0]}"
            return lines[:index] + quoted
    return lines


def _are_headers(lines: list[str]) -> bool:
    text = "\n".join(lines)
    subject = _SUBJECT.search(text)
    return bool(subject and _OF_MAIL_ONLY.search(text, 0, subject.start()))
