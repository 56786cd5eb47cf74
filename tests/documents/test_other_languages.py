"""Quoted mail and printed numbers read rightly in languages other than English."""

import pytest

from tests.documents.printed import printed_by_chromium
from tests.support.files import whole_text


@pytest.mark.parametrize(
    ("sender", "sent", "subject"),
    [
        ("差出人", "送信日時", "件名"),
        ("发件人", "发送时间", "主题"),
        ("보낸 사람", "보낸 날짜", "제목"),
        ("От", "Отправлено", "Тема"),
        ("Från", "Skickat", "Ämne"),
        ("Lähettäjä", "Lähetetty", "Aihe"),
        ("מאת", "נשלח", "נושא"),
    ],
)
def test_an_earlier_message_is_quoted_though_its_headers_hold_no_address(jail, put, sender, sent, subject):
    head = "From: a@example.com\nSubject: Re: Offer\nContent-Type: text/plain; charset=utf-8\n\n"
    body = f"No.\n\n{sender}: Bob\n{sent}: 2024-03-03\n{subject}: Offer\n\nWe take the risk.\n"
    put("a.eml", (head + body).encode())
    lines = whole_text(jail, "a.eml").splitlines()
    assert "No." in lines
    assert "> We take the risk." in lines


@pytest.mark.slow
def test_numbers_with_hyphens_read_as_they_were_typed_in_arabic_and_hebrew(jail, put, tmp_path):
    typed = [
        "مدة العقد 2020-2024 فقط",
        "يبدأ العقد في 2024-05-01 وينتهي في 2025/04/30 مساء",
        "رقم الفاتورة INV-12-345 من الشركة",
        "תקופת החוזה 2020-2024 בלבד",
    ]
    paragraphs = "".join(f"<p dir=rtl>{line}</p>" for line in typed)
    put("a.pdf", printed_by_chromium(tmp_path, [paragraphs]))
    assert whole_text(jail, "a.pdf").splitlines() == typed
