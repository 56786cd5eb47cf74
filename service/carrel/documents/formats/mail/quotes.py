"""Marks the earlier messages that a reply or a forward holds, where the sender's program did not.

Outlook, and most programs when they forward, only put the earlier message's headers above it.
"""

import re

_FROM_WORDS = (
    "from|von|de|da|van|fra|från|od|от|від|lähettäjä|feladó|kimden|de la|από|من|מאת"
    "|发件人|寄件者|差出人|보낸 ?사람"
)
_SUBJECT_WORDS = (
    "subject|betreff|objet|asunto|assunto|oggetto|onderwerp|emne|ämne|temat|předmět|тема|aihe|tárgy|konu|subiect"
    "|θέμα|الموضوع|נושא|主题|主旨|件名|제목"
)
_SENT_WORDS = (
    "sent|gesendet|envoyé|enviad[oa]|inviato|verzonden|sendt|skickat|wysłan[eo]|odesláno|отправлено|надіслано"
    "|lähetetty|elküldve|küldve|gönderildi|gönderilme|trimis|στάλθηκε|تم الإرسال|נשלח"
    "|发送时间|寄件日期|送信日時|보낸 ?날짜"
)
_START = r"^[\s*|\u200e\u200f]*"
_FLAGS = re.IGNORECASE | re.MULTILINE

_FROM = re.compile(rf"{_START}(?:{_FROM_WORDS})\s?[:：]", _FLAGS)
_SUBJECT = re.compile(rf"{_START}(?:{_SUBJECT_WORDS})\s?[:：]", _FLAGS)
_OF_MAIL_ONLY = re.compile(rf"\w@\w|{_START}(?:{_SENT_WORDS})\b", _FLAGS)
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
