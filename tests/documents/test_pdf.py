"""Reading PDFs, with their forms and annotations."""

import pytest

from carrel.files.read_lines import read_file
from carrel.search import search_files
from tests.documents.samples import pdf, raw_pdf, shown, stream
from tests.support.files import matches, whole_text

SCAN = "q 612 0 0 792 0 0 cm /Im Do Q "
BATES = shown("DOC-000017", 500, 20)
PROSE = "".join(
    shown("The tenant pays the rent on the first day of each month.", y=700 - 14 * n) for n in range(14)
)
OUTLINES = "".join(f"{x} 600 m {x + 2} 609 {x + 5} 609 {x + 6} 600 c " * 4 + "f " for x in range(72, 540, 8))
FIELD = "/Subtype/Widget/F 4/T(amount)/DA(/F 11 Tf)"
BESIDE = "/Rect[170 714 300 732]"


@pytest.fixture
def read(jail, put):
    def reply(*pages, **parts):
        put("a.pdf", raw_pdf(*pages, **parts))
        return read_file(jail, "a.pdf")

    return reply


def appearance(text):
    return stream(shown(text, 2, 5), "/Subtype/Form/BBox[0 0 130 18]/Resources<</Font<</F 3 0 R>>>>")


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("/FT/Tx/V(4,250.00)", " 4,250.00"),
        ("/FT/Tx/V($4,250.00)/AP<</N 10 0 R>>", " $4,250.00"),
        ("/FT/Tx/V(4250)/AP<</N 10 0 R>>", " $4,250.00 [stored as 4250]"),
        ("/FT/Tx/AP<</N 10 0 R>>", " $4,250.00"),
        ("/FT/Tx/V<FEFF004B00FC0072007A0065>", " Kürze"),
        ("/FT/Tx/Ff 8192/V(secret)", " ***"),
        ("/FT/Tx", ""),
        ("/FT/Tx/V(unseen)/F 2", ""),
        ("/FT/Ch/Ff 131072/Opt[[(m)(Monthly)][(y)(Yearly)]]/V(y)", " Yearly"),
        ("/FT/Ch/Ff 2097152/Opt[(Gas)(Water)(Power)]/V[(Gas)(Power)]", " Gas, Power"),
        ("/FT/Btn/V/Yes", " ☒"),
        ("/FT/Btn/V/Off", " ☐"),
        ("/FT/Sig/V<</Type/Sig>>/AP<</N 10 0 R>>", " [Signed: $4,250.00]"),
    ],
)
def test_a_field_is_read_beside_its_label(read, entries, expected):
    page = shown("Amount claimed:") + shown("Thank you", y=600)
    reply = read(page, annotations=[FIELD + BESIDE + entries], objects=[appearance("$4,250.00")])
    assert reply["content"] == f"Amount claimed:{expected}\nThank you\n"


def test_each_tick_box_stands_by_its_own_words(read):
    boxes = [
        f"/Subtype/Widget/FT/Btn/Ff 32768/T(insured)/V/No/AS/{state}/Rect[{x} 718 {x + 10} 728]"
        for x, state in ((150, "Off"), (220, "No"))
    ]
    page = shown("Insured?") + shown("Yes", 165) + shown("No", 235)
    assert read(page, annotations=boxes)["content"] == "Insured? ☐ Yes ☒ No\n"


def test_a_field_with_no_text_beside_it_has_its_name(read):
    field = FIELD + "/FT/Tx/TU(Family name)/V(Lee)/Rect[72 690 200 708]"
    page = shown("Name") + shown("Town", y=660)
    assert read(page, annotations=[field])["content"] == "Name\n[Field Family name: Lee]\nTown\n"
    assert read(SCAN, annotations=[field])["content"] == "[Field Family name: Lee]\n"


def test_a_field_on_a_turned_page_finds_its_label(read):
    page = "0 1 -1 0 612 0 cm " + shown("Rent:", y=500) + shown("Fee:", y=470)
    field = FIELD + "/FT/Tx/V(900)/Rect[100 110 116 200]"
    assert read(page, page="/Rotate 90", annotations=[field])["content"] == "Rent: 900\nFee:\n"


def test_what_was_added_to_a_page_is_read_or_named(read):
    reply = read(
        shown("The fee is") + shown("500", 130) + shown("Signed", y=600),
        annotations=[
            "/Subtype/StrikeOut/Rect[129 716 150 730]/QuadPoints[129 730 150 730 129 716 150 716]",
            "/Subtype/FreeText/Rect[160 716 200 732]/Contents(750)",
            "/Subtype/Highlight/Rect[70 596 110 610]/Contents(By whom?)/T(Ann)",
            "/Subtype/Text/Rect[9 9 20 20]/Contents(Check\rthis)",
            "/Subtype/Popup/Rect[9 9 90 90]/Contents(Check this)",
            "/Subtype/Stamp/Rect[300 300 430 318]/AP<</N 10 0 R>>",
            "/Subtype/Ink/Rect[9 99 90 190]/InkList[[9 99 90 190]]",
        ],
        objects=[appearance("PAID 3 May")],
    )
    assert reply["content"].splitlines() == [
        *("The fee is ~~500~~ [Added text: 750]", "Signed", "[Struck out] “500”"),
        *("[Highlighted] Ann: “Signed” By whom?", "[Comment] Check this", "[Stamp] PAID 3 May"),
    ]
    assert "handwriting" in reply["unread"]


def test_attached_files_are_read_and_one_that_cannot_be_is_named(read):
    def attached(name, number):
        return f"<</Type/Filespec/F({name})/EF<</F {number} 0 R>>>>"

    reply = read(
        shown("Cover"),
        catalog=f"/Names<</EmbeddedFiles<</Names[(a){attached('terms.pdf', 10)}(b){attached('cut.pdf', 11)}]>>>>",
        annotations=[f"/Subtype/FileAttachment/Rect[9 9 20 20]/FS{attached('note.txt', 12)}"],
        objects=[stream(pdf("The cap").decode("latin-1")), stream("%PDF-1.7\0"), stream("Call Ann")],
    )
    assert reply["content"].splitlines()[:6] == [
        *("Cover", "[Attachment: note.txt]", "Call Ann", "[Attachment: terms.pdf]", "[Page 1]", "The cap"),
    ]
    assert "cut.pdf" in reply["unread"]


def test_a_form_that_only_xfa_describes_is_named(read):
    catalog = "/NeedsRendering true/AcroForm<</Fields[]/XFA 10 0 R>>"
    assert "XFA" in read(shown("Please wait..."), catalog=catalog, objects=[stream("<xdp/>")])["unread"]


PAGES = {
    "a scan": (SCAN, True),
    "a stamped scan": (SCAN + BATES + shown("Case 1:24-cv-01234 Document 12 Filed 01/02/24", y=770), True),
    "a scan in strips": (
        "".join(f"q 612 0 0 33 0 {y} cm /Im Do Q " for y in range(0, 792, 33)) + BATES,
        True,
    ),
    "a scan within a form": ("q 6 0 0 7 0 0 cm /Form Do Q " + BATES, True),
    "a scan below a letter": (PROSE + "q 500 0 0 400 50 50 cm /Im Do Q", True),
    "outlines": (OUTLINES, True),
    "stamped outlines": (OUTLINES + BATES, True),
    "a scan with its own recognition": (SCAN + "3 Tr " + shown("Exhibit A"), False),
    "a letter on printed paper": (SCAN + PROSE, False),
    "a logo": ("q 120 0 0 60 72 730 cm /Im Do Q " + shown("Dear Ann"), False),
    "a blank page": ("", False),
    "a white page with a rule": ("1 g 0 0 612 792 re f 0 g 72 770 468 1 re f", False),
}


@pytest.mark.parametrize("kind", PAGES)
def test_a_page_is_unread_if_it_shows_text_only_as_a_picture(jail, read, kind):
    page, is_unread = PAGES[kind]
    form = stream(
        "100 0 0 100 0 0 cm /Im Do", "/Subtype/Form/BBox[0 0 100 100]/Resources<</XObject<</Im 4 0 R>>>>"
    )
    reply = read(shown("Index"), page, objects=[form])
    assert reply.get("unread_pages", []) == [2] * is_unread
    is_named = is_unread or kind in ("a letter on printed paper", "a logo")
    assert [each["path"] for each in search_files(jail, "needle")["skipped"]] == ["a.pdf"] * is_named


def test_a_figure_is_named_but_its_page_is_not_unread(read):
    reply = read(PROSE + "q 400 0 0 200 72 100 cm /Im Do Q")
    assert "a picture on page 1" in reply["unread"]
    assert "unread_pages" not in reply


def test_glyph_numbers_are_not_passed_off_as_text(read):
    font = (
        "/G<</Type/Font/Subtype/Type0/BaseFont/X/Encoding/Identity-H/DescendantFonts[<</Type/Font/BaseFont/X"
        "/Subtype/CIDFontType2/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>>>]>>"
    )
    glyphs = shown("".join(f"\0{glyph}" for glyph in "7KHWHQDQW"), y=100, font="G")
    reply = read(PROSE + glyphs, glyphs, fonts=font)
    assert "WHQDQW" not in reply["content"]
    assert reply["unread_pages"] == [2]
    assert "page 1: characters" in reply["unread"]


def test_symbols_and_raised_digits_keep_their_meaning(read):
    font = "/W<</Type/Font/Subtype/TrueType/BaseFont/ABCDEF+Wingdings-Regular/Encoding/WinAnsiEncoding>>"
    boxes = shown("Yes") + shown("o", 110, font="W") + shown("No x", 130) + shown("x", 170, font="W")
    raised = "BT /F 11 Tf 72 600 Td (%s) Tj /F 7 Tf 3 Ts (6) Tj 0 Ts ET "
    reply = read(boxes, raised % "10", raised % "250,000", fonts=font)
    assert reply["content"].splitlines() == ["Yes ☐ No x ☒", "10^6", "250,000^6"]


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("any third-\nparty claim", "any third-party\nclaim"),
        ("sections 12-\n15, or more", "sections 12-15,\nor more"),
        ("no. AB-\n2291 of May", "no. AB-2291\nof May"),
        ("a 30-\nday term", "a 30-day\nterm"),
        ("shall indem-\nnify them", "shall indemnify\nthem"),
        ("SHALL INDEM-\nNIFY THEM", "SHALL INDEMNIFY\nTHEM"),
        ("the Sarbanes-\nOxley Act", "the Sarbanes-Oxley\nAct"),
        ("a co-owner or co-\nowner may", "a co-owner or co-owner\nmay"),
        ("nonsense is non-\nsense too", "nonsense is nonsense\ntoo"),
        ("Fee 12.50-\nRent 900.00", "Fee 12.50-\nRent 900.00"),
        ("the 3-\nand 5-year terms", "the 3-\nand 5-year terms"),
        ("to buy on the buy-\nand sell-side", "to buy on the buy-\nand sell-side"),
    ],
)
def test_a_hyphen_at_a_line_end_stays_if_it_belongs_to_the_word(jail, put, printed, expected):
    put("a.pdf", pdf(printed))
    assert whole_text(jail, "a.pdf") == expected + "\n"


def test_a_phrase_is_found_across_a_line_end_and_a_hyphen_that_was_dropped(jail, put):
    put("a.pdf", pdf("Cover", "caused by force\nmajeure or an arms-\nlength sale"))
    for phrase in ("force majeure", "arms-length"):
        assert [match["page"] for match in matches(jail, phrase)] == [2]


def test_pages_have_their_printed_labels_and_bookmarks_their_lines(jail, read):
    reply = read(
        shown("Preface"),
        shown("End of it") + shown("1 Rent", y=600) + shown("Late fees", y=500),
        catalog="/PageLabels<</Nums[0<</S/r>>1<</S/D/P(A-)>>]>>/Outlines<</First 10 0 R>>",
        objects=[
            "<</Title(Rent)/Dest[61 0 R/Fit]/First 11 0 R>>",
            "<</Title(Late fees)/A<</S/GoTo/D[61 0 R/Fit]>>>>",
        ],
    )
    assert [page["label"] for page in reply["pages"]] == ["i", "A-1"]
    outline = read_file(jail, "a.pdf", view="outline")["outline"]
    assert [(each["title"], each["level"], each["page"], each["line"]) for each in outline] == [
        ("Rent", 1, 2, 3),
        ("Late fees", 2, 2, 4),
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("105.5 723 m 124 723 l S", "Fee is ~~500~~750"),
        ("105.5 722.6 18.5 0.6 re f 105.5 724 18.5 0.6 re f", "Fee is ~~500~~750"),
        ("72 723 m 143 723 l S", "~~Fee is 500750~~"),
        ("105.5 718.8 m 124 718.8 l S", "Fee is 500750"),  # an underline
        ("20 723 m 500 723 l S", "Fee is 500750"),  # a chart's grid
    ],
)
def test_words_with_a_line_drawn_through_them_are_struck(read, line, expected):
    assert read(shown("Fee is 500750", 74) + line)["content"] == expected + "\n"


def test_a_pdf_is_read_behind_what_a_web_server_put_before_it(jail, put):
    put("a.pdf", b"\r\nNotice: undefined index\r\n" + raw_pdf(shown("Rent")))
    assert whole_text(jail, "a.pdf") == "Rent\n"
    assert [each["page"] for each in matches(jail, "Rent")] == [1]


def test_a_search_hit_within_struck_lines_shows_that_it_is_struck(read):
    page = "".join(shown("no cap", y=y) + f"72 {y + 3} m 105 {y + 3} l S " for y in (720, 700))
    assert read(page)["content"] == "~~no cap~~\n~~no cap~~\n"
