"""Whose words a mail holds, and which of them count: quotes, versions that differ, styles and encodings."""

import base64

import pytest

from carrel.files.read_lines import read_file
from tests.documents.makers import compound_file, mail, outlook
from tests.support.files import matches, refused, whole_text

STRUCK = "{text-decoration: line-through}"
LETTER = "Dear Ms Example, thank you for your patience while the surveyor finished the report on the roof."


@pytest.fixture
def read(jail, put):
    def read(message):
        put("a.eml", message if isinstance(message, bytes) else message.as_bytes())
        return read_file(jail, "a.eml")

    return read


def body(result):
    return result["content"].partition("\n\n")[2].splitlines()


def both(plain, page):
    message = mail(plain)
    message.add_alternative(page, subtype="html")
    return message


def test_quoted_words_are_marked_and_answers_between_them_are_not(read):
    page = "<blockquote type=cite>We take the risk.<blockquote><p>Who does?</blockquote></blockquote>Agreed."
    page += "<blockquote style='margin:0 0 0 40px; border: none'>Only indented.</blockquote>"
    plain = "> We take the risk.\n>> Who does?\nAgreed.\n  Only indented."
    assert body(read(both(plain, page))) == [
        "> We take the risk.",
        "> > Who does?",
        "Agreed.",
        "Only indented.",
    ]


@pytest.mark.parametrize("subtype", ["plain", "html"])
@pytest.mark.parametrize(
    "headers",
    [
        "From: Ben\nSent: Monday\nTo: Anna\nSubject: Risk",
        "From: b@example.com\nDate: Monday\nSubject: Risk\nTo: Anna",
        "Von: Ben\nGesendet: Montag\nBetreff: Risk",
    ],
)
def test_an_earlier_message_is_quoted_with_its_headers(jail, read, subtype, headers):
    text = f"Agreed.\n{headers}\nWe take the risk."
    lines = body(read(mail(text.replace("\n", "<br>") if subtype == "html" else text, subtype=subtype)))
    assert (lines[0], lines[-1]) == ("Agreed.", "> We take the risk.")
    assert [match["text"] for match in matches(jail, "^(From|Subject):")] == [
        "From: a@example.com",
        "Subject: Offer",
    ]


@pytest.mark.parametrize(
    "text", ["From: Leeds\nTo: York\nDate: 3 May", "From: Sales\nTo: All\nSubject: Leave"]
)
def test_a_ticket_or_a_memo_is_no_earlier_message(read, text):
    assert body(read(mail(text))) == text.splitlines()


@pytest.mark.parametrize(
    ("plain", "rich"),
    [
        ("We will not pay.", "We will pay."),
        ("We will pay.", "We will not pay."),
        ("Anna pays Ben.", "Ben pays Anna."),
        ("It is $90.", "It is £90."),
        ("It is 90", "It is 900"),
        ("Pay the fee.", "Do not pay the fee."),
        ("We pay.", "We pay nothing."),
    ],
)
def test_a_plain_version_is_given_where_one_word_differs(read, plain, rich):
    lines = body(read(both(f"{LETTER}\n\n{plain}", f"<p>{LETTER}<p>{rich}")))
    assert lines == [LETTER, rich, "[The plain-text version, which differs]", "[…]", plain]


def test_a_plain_version_that_only_looks_different_is_left_out(read):
    plain = "See *the\nterms* <https://example.com/t>:\n\n   1. Rent\n   2. Tax\n\n[image: Logo]\nAnna"
    page = (
        "See <a href='https://example.com/t'>the terms</a>:<ol type=a><li>Rent<li>Tax</ol><img alt=Seal>Anna"
    )
    assert "differs" not in read(both(plain, page))["content"]


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_wide_mail_without_a_bom_is_read(jail, read, codec):
    assert body(read("From: a@example.com\r\n\r\nKündigung 合同".encode(codec))) == ["Kündigung 合同"]
    assert len(matches(jail, "合同")) == 1


def test_a_file_of_nuls_is_no_mail(read):
    with refused("binary_file"):
        read(b"\0" * 100)


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("x-gbk", "gbk", "合同"),
        ("x-cp1250", "cp1250", "Łódź"),
        ("X-SJIS", "shift_jis", "契約"),
        ("x-euc-kr", "euc_kr", "계약"),
        ("iso-8859-8-i", "iso8859_8", "חוזה"),
        ("koi8-r*ru", "koi8_r", "договор"),
    ],
)
def test_a_header_is_read_under_a_rare_label(read, label, codec, text):
    encoded = base64.b64encode(text.encode(codec)).decode()
    assert read(f"Subject: =?{label}?B?{encoded}?=\n\nHello".encode())["content"].startswith(
        f"Subject: {text}\n"
    )


def test_attachments_that_outlook_packed_are_named_with_the_way_out(read):
    unread = read(mail(attachments={"winmail.dat": b"\x78\x9f\x3e\x22\1\0\1\6\x90\x08\0"}))["unread"]
    assert "TNEF" in unread


def priced(rules):
    prices = "<div class=body><p class='old price'>500</p><div><p class=price>900</div></div>"
    return mail(f"<style>{rules}</style>{prices}<p class=old>40", subtype="html")


@pytest.mark.parametrize(
    "rules",
    [
        f"div.body p.old {STRUCK}",
        f".body > p {STRUCK}",
        f".old.price {STRUCK}",
        f"@media screen {{ .body .old {STRUCK} }} @media print {{ p {STRUCK} }}",
        f".body .old {STRUCK} .old {{text-decoration: none}}",
        f".body p {STRUCK} .body div p {{text-decoration: none}}",
        ".old.price {text-decoration: line-through !important} div.body p.old {text-decoration: none}",
        f".body .old {{text-decoration-line: line-through; text-decoration-color: red}} p:hover {STRUCK}",
    ],
)
def test_a_price_is_struck_by_the_rule_that_wins(read, rules):
    result = read(priced(rules))
    assert body(result) == ["~~500~~", "900", "40"]
    assert "unread" not in result


@pytest.mark.parametrize(
    "rules",
    [
        f".body p:first-child {STRUCK}",
        f"@media (min-width: 9em) {{ .old {STRUCK} }}",
        "@import url(prices.css);",
    ],
)
def test_styles_that_were_not_applied_are_named(read, rules):
    assert "hide or strike" in read(priced(rules))["unread"]


def test_a_style_sheet_that_is_packed_with_the_page_is_applied(read):
    page = mail("<link rel=stylesheet href='css/a.css'><p class=old>500", subtype="html")
    page.add_related(
        f".old {STRUCK}", subtype="css", headers=["Content-Location: https://example.com/css/a.css"]
    )
    result = read(page)
    assert body(result) == ["~~500~~"]
    assert "unread" not in result


def test_an_outlook_message_marks_quotes_and_differences_also_as_a_part(jail, put):
    page = b"<p>We will pay.<p>From: b@example.com<br>Sent: Monday<br>Subject: Risk<p>We take the risk."
    properties = {0x37: "Offer", 0x1000: "We will not pay.", 0x1013: page}
    inner = outlook(properties, attachments=[{0x3707: "linked.pdf"}], header=24)
    put("a.msg", compound_file(outlook({0x37: "Fw", 0x1000: "See"}, attachments=[{0x3701: inner}])))
    for path in ("a.msg", "a.msg/Offer.eml"):
        text = whole_text(jail, path)
        assert "> We take the risk.\n[The plain-text version, which differs]\nWe will not pay.\n" in text
        assert "linked.pdf" in text
