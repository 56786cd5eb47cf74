"""Reading EML, MHT, mbox and MSG, with their attachments."""

import base64
import re
from email.message import EmailMessage

import compressed_rtf
import pytest

from carrel.files.read_lines import read_file
from carrel.search import search_files
from tests.documents.makers import archive, compound_file, mail, outlook, png, workbook
from tests.documents.samples import docx, pdf, run
from tests.support.files import matches, refused, whole_text

SENTENCE = "Following our call of this morning I confirm that we will accept the settlement offer of 900 €."
FEES = workbook(lambda book: book.add_worksheet("Caps").write_row(0, 0, ["Liability", 900000]))
MARCH_15 = 133549686000000000  # 2024, 09:30 UTC, in Windows' ticks


@pytest.fixture
def read(jail, put):
    def read(message, name="a.eml"):
        put(name, message if isinstance(message, bytes) else message.as_bytes())
        return read_file(jail, name)

    return read


@pytest.mark.parametrize("transfer", ["quoted-printable", "base64", "8bit"])
@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-15", "windows-1252"])
def test_mail_is_found_by_its_words_however_they_are_encoded(jail, read, transfer, charset):
    result = read(mail(SENTENCE, subject="Kündigung", cte=transfer, charset=charset))
    assert result["content"] == f"From: a@example.com\nSubject: Kündigung\n\n{SENTENCE}\n"
    assert [match["line"] for match in matches(jail, "settlement offer|Kündigung")] == [2, 4]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n\n" + text).encode(),
        lambda text: text.replace("base64", "BASE64 ").encode(),
    ],
)
def test_mail_that_an_editor_saved_reads_the_same(read, saved):
    assert read(saved(mail(SENTENCE, cte="base64").as_string()))["content"].endswith(f"\n\n{SENTENCE}\n")


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-2022-jp", "iso2022_jp", "契約の解除"),
        ("gb2312", "gbk", "朱镕基"),
        ("ks_c_5601-1987", "cp949", "똠 계약"),
        ("iso-8859-1", "cp1252", "“900 €”"),
        ("iso-8859-1", "utf-8", "Kündigung"),
        ("no-such-charset", "utf-8", "Kündigung"),
    ],
)
def test_a_charset_is_taken_as_its_writer_meant_it(read, label, codec, text):
    encoded = base64.b64encode(text.encode(codec)).decode()
    head = f"Subject: =?{label}?B?{encoded}?=\nContent-Type: text/plain; charset={label}\n\n"
    assert read(head.encode() + text.encode(codec))["content"] == f"Subject: {text}\n\n{text}\n"


def test_every_address_and_the_date_are_shown_and_the_source_can_be_asked_for(jail, read):
    shown = "From: Büro <a@example.com>\nReply-To: r@example.com\nTo: b@example.com, c@example.com\n"
    shown += "Cc: d@example.com\nBcc: e@example.com\nDate: Fri, 15 Mar 2024 10:30:00 +0100\n\nHello\n"
    source = "Received: by example.com\n" + shown.replace(", c@", ",\n\tc@")
    assert read(source.encode())["content"] == shown
    assert whole_text(jail, "a.eml", view="source") == source


def test_flowed_lines_are_joined(read):
    message = b"Content-Type: text/plain; format=flowed\n\nthe settlement \noffer\n> was \n> made\n-- \nA"
    assert read(message)["content"] == "the settlement offer\n> was made\n-- \nA\n"


def test_of_two_versions_the_richer_is_read_and_the_plain_one_too_if_it_differs(read):
    def both(plain):
        message = mail(plain)
        message.add_alternative("<style>p {}</style><p>The cap is <b>900</b> &euro;.", subtype="html")
        return read(message)["content"].partition("\n\n")[2]

    assert both("The cap is *900* €.") == "The cap is 900 €.\n"
    assert both("The cap is 250 €.").endswith("[The plain-text version, which differs]\nThe cap is 250 €.\n")


def test_attachments_are_read_by_their_content_and_those_that_cannot_be_are_named(jail, read):
    inner = mail("Forwarded words", {"Übersicht.zip": archive({"fees.xlsx": FEES})}, subject="Earlier")
    attachments = {
        "locked.pdf": pdf("needle", password="secret"),
        "cut.xlsx": FEES[:900],
        "tool.exe": b"MZ\0\0",
        "ATT0001.dat": docx(f"<w:p>{run('Clause one')}</w:p>"),
        "wrong.doc": pdf("Page words"),
        "": inner,
    }
    result = read(mail(attachments=attachments))
    for words in ("Clause one", "Page words", "Forwarded words", "| Liability | 900000 |"):
        assert words in result["content"]
    for reason in ("locked.pdf.*encrypted", "cut.xlsx.*damaged", "tool.exe.*does not read"):
        assert re.search(reason, result["unread"])
    found = search_files(jail, "900000")
    assert len(found["matches"]) == 1
    assert [each["path"] for each in found["skipped"]] == ["a.eml"]


def test_a_forwarded_message_in_base64_is_read(read):
    head = b"Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    assert SENTENCE in read(head + base64.encodebytes(mail(SENTENCE).as_bytes()))["content"]


def test_a_text_attachment_is_read_in_its_own_charset(read):
    message = mail()
    message.add_attachment("Срок", filename="a.txt", charset="koi8-r")
    assert read(message)["content"].endswith("[Attachment: a.txt]\nСрок\n")


@pytest.mark.parametrize(("size", "said"), [((300, 80), "small pictures"), ((1240, 1754), "scanned")])
def test_a_logo_is_told_from_a_pasted_scan(read, size, said):
    message = mail('<p>Regards<img src="cid:1">', subtype="html")
    message.add_related(png(*size), "image", "png", cid="<1>")
    assert said in read(message)["unread"]


def test_a_small_picture_that_was_attached_on_purpose_is_no_logo(read):
    message = mail()
    message.add_attachment(png(300, 400), "image", "png", filename="receipt.png", cid="<1>")
    assert "receipt.png" in read(message)["unread"]


def envelope(kind, content):
    """S/MIME's, with lengths left open as mail programs write them."""
    strings = b"".join(b"\x04\x82" + len(piece).to_bytes(2) + piece for piece in (content[:20], content[20:]))
    start = f"3080 06092a864886f70d0107{kind} a080 3080 020101 3100 3080 06092a864886f70d010701 a080 2480"
    message = EmailMessage()
    message["Subject"] = "Offer"
    message.set_content(bytes.fromhex(start) + strings + bytes(12), "application", "pkcs7-mime")
    return message


def test_signed_mail_is_read_and_encrypted_mail_is_named(read):
    signed = read(envelope("02", mail(SENTENCE).as_bytes()))
    assert signed["content"].endswith(f"[Signed: the signature was not checked]\n{SENTENCE}\n")
    assert not signed.get("unread")
    pgp = b'Subject: Offer\nContent-Type: multipart/encrypted; boundary="b"\n\n--b\n\nVersion: 1\n--b--'
    for sealed in (envelope("03", bytes(40)), pgp, mail("-----BEGIN PGP MESSAGE-----\nabc")):
        assert "encrypted" in read(sealed)["unread"]


def test_a_mail_that_was_cut_short_says_so(read):
    assert "cut short" in read(mail(attachments={"a.txt": b"words " * 99}).as_bytes()[:-200])["unread"]


def test_each_message_of_a_mailbox_is_a_page(jail, read):
    messages = (
        mail("From here on, rent is due.", subject="One"),
        mail(SENTENCE, subject="Two", cte="base64"),
    )
    read(
        b"".join(b"From a@example.com Fri Mar 15 09:30:00 2024\n" + each.as_bytes() for each in messages),
        "a.mbox",
    )
    assert [match["page"] for match in matches(jail, "^From here|settlement")] == [1, 2]


def test_an_outlook_message_has_its_people_its_attachments_and_the_messages_within_it(read):
    inner = outlook(
        {0x37: "Earlier", 0x1000: "Forwarded words"}, [], [{0x3707: "fees.xlsx", 0x3701: FEES}], 24
    )
    sender = {0x0C1A: "Büro", 0x0C1F: "/O=EXCHANGE/CN=A", 0x5D01: "a@example.com"}
    message = outlook(
        sender | {0x37: "Kündigung", 0x39: MARCH_15, 0x1000: SENTENCE},
        [{0x0C15: role, 0x3001: "Desk", 0x39FE: f"{role}@example.com"} for role in (1, 2, 3)],
        [{0x3701: inner}, {0x3707: "logo.png", 0x3712: "1", 0x3701: png(90, 30)}, {0x3707: "linked.pdf"}],
    )
    result = read(compound_file(message), "a.msg")
    assert result["content"].startswith(
        "From: Büro <a@example.com>\nTo: Desk <1@example.com>\nCc: Desk <2@example.com>\nBcc: Desk <3@example.com>\n"
        f"Date: Fri, 15 Mar 2024 09:30:00 +0000\nSubject: Kündigung\n\n{SENTENCE}\n"
        "[Attachment: Earlier]\nSubject: Earlier\n\nForwarded words\n"
        "[Attachment: fees.xlsx]\n[Sheet 1: Caps]\n| Liability | 900000 |\n[Picture: logo.png]\n"
    )
    assert "linked.pdf" in result["unread"]
    assert "logo" not in result["unread"]


RICH = rb"{\rtf1\ansi\ansicpg1251 \'d1\'f0\'ee\'ea 30\par}"
WRAPPED = (
    rb"{\rtf1\ansi\ansicpg1251\fromhtml1 {\*\htmltag19 <html>}{\*\htmltag64 <p class=a>}\htmlrtf {\htmlrtf0 "
    rb"\'d1\'f0\'ee\'ea{\*\htmltag84 &nbsp;}\htmlrtf \~\htmlrtf0 30\htmlrtf \par}\htmlrtf0 {\*\htmltag72 </p>}}"
)


@pytest.mark.parametrize(
    "body",
    [
        {0x1013: "<p>Срок&nbsp;30".encode("cp1251"), 0x3FDE: 1251},
        {0x1000: bytearray("Срок 30\0".encode("cp1251")), 0x3FFD: 1251},
        {0x1009: compressed_rtf.compress(RICH)},
        {0x1009: compressed_rtf.compress(WRAPPED)},
    ],
)
def test_an_outlook_message_is_read_whichever_body_it_has(read, body):
    assert read(compound_file(outlook({0x37: "A"} | body)), "a.msg")["content"] == "Subject: A\n\nСрок 30\n"


def test_an_earlier_message_is_quoted_in_a_body_of_rich_text(read):
    rich = rb"{\rtf1\ansi No.\par {\b From:} Bob\line Sent: Monday\line Subject: A\par We pay {\strike 5} 9.\par}"
    lines = read(compound_file(outlook({0x1009: compressed_rtf.compress(rich)})), "a.msg")[
        "content"
    ].splitlines()
    assert "No." in lines
    assert lines[-4:] == ["> From: Bob", "> Sent: Monday", "> Subject: A", "> We pay ~~5~~ 9."]


def test_a_damaged_outlook_message_is_refused(read):
    with refused("binary_file") as caught:
        read(compound_file(outlook({0x1000: SENTENCE * 99}))[:3000], "a.msg")
    assert "damaged" in caught.value.detail


def test_a_text_that_is_only_named_msg_stays_a_text(read):
    assert (
        read(b"Fix: a typo\n\nIt was there.\n", "commit.msg")["content"] == "Fix: a typo\n\nIt was there.\n"
    )
