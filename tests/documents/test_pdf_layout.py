"""A PDF reads as its page stands, in whatever order it was drawn."""

import io
import random
import re
import zlib

import pytest
from reportlab.pdfgen.canvas import Canvas

from carrel.files.read_lines import read_file
from tests.documents.printed import printed_by_chromium
from tests.documents.samples import raw_pdf, shown, stream
from tests.support.files import matches, whole_text

CLAUSES = [
    "The landlord shall keep the roof and the gutters in good repair, and shall not be obliged to pay for any "
    "damage that is caused by the tenant or by a guest.",
    "The tenant shall pay the rent on the first day of each month, and for the cleaning of the common stair as "
    "the agent may direct from time to time.",
    "Either party may end this lease by giving three months of notice in writing, which must be sent to the "
    "address that is given above.",
]
COLUMNS = [
    [
        "The owner keeps the roof and",
        "the gutters in good repair and",
        "shall not be obliged to pay for",
        "damage.",
    ],
    [
        "The tenant pays the rent on",
        "the first day of each month and",
        "for the cleaning of the stair as",
        "due.",
    ],
    [
        "Either party may end it all by",
        "giving three months of notice",
        "in writing to the address that",
        "is given.",
    ],
]
STATEMENT = [
    ["Date", "Details", "Paid out", "Paid in"],
    ["03 Mar", "Harbour Stores", "120.00", ""],
    ["04 Mar", "Elm Lettings", "", "1,640.00"],
    ["05 Mar", "Quay Garage", "5.50", ""],
]
FROM_THE_RIGHT = [
    "يدفع المستأجر مبلغ 1,750.50 دينار كل شهر",
    "لا يجوز الإخلاء قبل ثلاثة أشهر (90 يوما) من تاريخ 2024/01/15",
    "وقعت شركة Acme Holdings Ltd العقد رقم ٤٧٢٩.",
    "الفائدة 5% في السنة",
    "مستأجر مبلغ ۷۵۰ تومان و کلید را پس داد",
    "החוזה עם Acme (UK) Ltd נחתם ב-15.3.2021, טלפון 03-1234567",
    "השוכר ישלם את הפיקדון (שלושה חודשים) מראש.",
]
SIGNATURE = "150 718 m 160 745 170 700 180 730 c 190 740 200 705 215 728 c S "


def as_rows(table):
    return ["| " + " | ".join(row) + " |" for row in table]


def drawn(texts, *, turn=0, seed=None):
    """Build a page from texts, each with its x and y. A negative x is where one ends. A seed shuffles them."""
    texts = [each for each in texts if each[0]]
    if seed is not None:
        random.Random(seed).shuffle(texts)
    canvas = Canvas(data := io.BytesIO(), pagesize=(800, 800))
    canvas.translate(400, 400)
    canvas.rotate(turn)
    canvas.translate(-400, -400)
    canvas.setFont("Helvetica", 10)
    for text, x, y in texts:
        (canvas.drawRightString if x < 0 else canvas.drawString)(abs(x), y, text)
    canvas.save()
    return data.getvalue()


def cells(table, xs, top=700):
    return [(text, x, top - 14 * n) for n, row in enumerate(table) for text, x in zip(row, xs, strict=True)]


@pytest.fixture
def lines(jail, put):
    def of(data):
        put("a.pdf", data)
        return whole_text(jail, "a.pdf").splitlines()

    return of


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_an_amount_stays_under_its_heading(lines, turn):
    left_aligned = cells(STATEMENT, (72, 130, 260, 340))
    right_aligned = cells(STATEMENT, (72, 130, -320, -400))
    only_amounts_right_aligned = left_aligned[:4] + cells(STATEMENT, (72, 130, -334, -430))[4:]
    for seed, texts in enumerate((left_aligned, right_aligned, only_amounts_right_aligned)):
        assert lines(drawn(texts, turn=turn, seed=seed)) == as_rows(STATEMENT)


def test_an_amount_keeps_its_currency_and_its_brackets(lines):
    table = [["Sales", "$", "1,200", "", "$", "900", ""], ["Costs", "", "(70", ")", "", "(5", ")"]]
    assert lines(drawn(cells(table, (72, 200, -260, 260, 268, -330, 330)))) == [
        "| Sales | $1,200 | $900 |",
        "| Costs | (70) | (5) |",
    ]


def test_a_value_follows_its_label(lines):
    labels = [("Deposit:", 72, 700), ("Rent:", 72, 680), ("Name: ____________ Town: ____________", 72, 600)]
    values = [("1,400.00", 180, 701), ("700.00", 180, 681), ("Lee", 110, 602), ("Hull", 210, 602)]
    assert lines(drawn(labels + values)) == [
        *("Deposit: 1,400.00", "Rent: 700.00", "Name: ____________ Lee Town: ____________ Hull"),
    ]


def test_a_list_is_no_table_and_a_leader_is_no_text(lines):
    items = cells([["(a)", "Water"], ["(b)", "Gas"]], (72, 110))
    contents = [(f"Rent {'.' * 40} 12", 72, 500), (f"Fees {'.' * 40} 14", 72, 486)]
    assert lines(drawn(items + contents)) == ["(a) Water", "(b) Gas", "| Rent | 12 |", "| Fees | 14 |"]


@pytest.mark.parametrize("count", [2, 3])
def test_columns_are_read_one_after_the_other(jail, lines, count):
    body = cells(list(zip(*COLUMNS[:count], strict=True)), (72, 232, 392)[:count])
    margins = [("Lease", 72, 760), ("Draft", 232, 760), ("Page 1", 72, 60)]
    expected = ["Lease Draft", *(line for column in COLUMNS[:count] for line in column), "Page 1"]
    for turn, seed in ((0, None), (90, None), (0, 1)):
        assert lines(drawn(body + margins, turn=turn, seed=seed)) == expected
    assert matches(jail, "the rent on the first day")


def test_a_table_beside_prose_is_read_by_itself(lines):
    prose = [(line, 72, 700 - 14 * n) for n, line in enumerate(COLUMNS[0])]
    texts = sorted(prose + cells(STATEMENT, (260, 320, -460, -520)), key=lambda each: -each[2])
    assert lines(drawn(texts)) == COLUMNS[0] + as_rows(STATEMENT)


def test_long_labels_are_not_taken_for_a_column_of_prose(lines):
    table = [[label, "12", "14"] for label in COLUMNS[0]]
    assert lines(drawn(cells(table, (72, -300, -360)))) == as_rows(table)


def test_numbered_clauses_under_a_running_head_are_no_table(lines):
    clauses = [["1.1", "(a)", "The rent is due"], ["", "", "in advance."], ["", "(b)", "No fee is due."]]
    texts = [("Lease", 72, 740), ("Draft", 400, 740), *cells(clauses, (72, 110, 140))]
    assert lines(drawn(texts)) == [
        "Lease Draft",
        "1.1 (a) The rent is due",
        "in advance.",
        "(b) No fee is due.",
    ]


def test_a_typewritten_table_keeps_its_columns(lines):
    typed = ["{:8}{:16}{:>8}{:>10}".format(*row) for row in STATEMENT]
    page = "".join(shown(line, y=700 - 12 * n, font="C") for n, line in enumerate(typed))
    assert lines(raw_pdf(page, fonts="/C<</Type/Font/Subtype/Type1/BaseFont/Courier>>")) == as_rows(STATEMENT)


def test_a_form_filled_in_as_a_table_keeps_its_columns(lines):
    page = (
        shown("Item") + shown("Owed", 200) + shown("Paid", 280) + shown("Rent", y=700) + shown("Gas", y=680)
    )
    fields = [
        f"/Subtype/Widget/FT/Tx/T(sum{x})/V({value})/Rect[{x} {y} {x + 40} {y + 14}]"
        for value, x, y in (("700", 200, 696), ("31", 280, 676))
    ]
    assert lines(raw_pdf(page, annotations=fields)) == [
        *("| Item | Owed | Paid |", "| Rent | 700 |  |", "| Gas |  | [Field sum280: 31] |"),
    ]


def test_wide_spaces_after_sentences_make_no_table(lines):
    parts = [
        *(("The rent is due on the first.", 72, 700), ("It is paid by transfer to", 202, 700)),
        *(("the agent of the landlord.", 72, 688), ("A late payment costs a fee", 196, 688)),
        ("of ten pounds for each week that it is late, and", 72, 676),
    ]
    assert " ".join(lines(drawn(parts))) == " ".join(text for text, _, _ in parts)


def test_text_up_the_margin_and_across_the_page_comes_last(lines):
    margin = f"q 0 1 -1 0 30 700 cm {shown('Filed in May', 0, 0)} Q "
    watermark = f"q .7 .7 -.7 .7 80 690 cm {shown('DRAFT', 0, 0, size=30)} Q "
    page = watermark + margin + shown("The rent is due monthly") + shown("in advance", y=706)
    assert lines(raw_pdf(page)) == ["The rent is due monthly", "in advance", "Filed in May", "DRAFT"]


def html_table(table, attributes):
    rows = ("".join(f"<td>{cell}</td>" for cell in row) for row in table)
    return f"<table {attributes}><tr>{'<tr>'.join(rows)}</table>"


@pytest.mark.slow
def test_pages_that_a_browser_printed(jail, put, tmp_path):
    wrapped = [
        *STATEMENT,
        ["06 Mar", "Card payment to Harbour Stores for garden tools and paint", "", "7.00"],
    ]
    terms = [["Term", "Meaning"], *zip(["Repairs", "Rent and other charges", "Notice"], CLAUSES, strict=True)]
    arabic = [["البيان", "مدين", "دائن"], ["متجر الميناء", "120.00", ""], ["إيجار", "", "640.00"]]
    paragraphs = "".join(f"<p>{clause}</p>" for clause in CLAUSES)
    pages = {
        html_table(table, f"{style} width=480"): as_rows(table)
        for table in (wrapped, terms)
        for style in ("", "class=grid")
    }
    pages |= {
        html_table(arabic, "class=grid dir=rtl"): as_rows(arabic),
        "".join(f"<p dir=rtl>{line}</p>" for line in FROM_THE_RIGHT): FROM_THE_RIGHT,
        "The word שלום עליכם means peace (in Hebrew).": ["The word שלום עליכם means peace (in Hebrew)."],
        f"<div style='columns: 3; text-align: justify'>{paragraphs}</div>": CLAUSES,
        "<ul><li>10<sup>6</sup> m<sup>2</sup><li>1<sup>st</sup> <s>old</s> <u>new</u></ul><hr>"
        "<p style='border: 1px solid; border-radius: 9px; background: silver'>Note": [
            "10^6 m^2 1st ~~old~~ new Note"
        ],
    }
    put("a.pdf", printed_by_chromium(tmp_path, pages))
    for number, expected in enumerate(pages.values(), 1):
        reply = read_file(jail, "a.pdf", pages=str(number))
        assert reply["content"].replace("\n", " ").strip() == " ".join(expected)
        assert "unread" not in reply


DRAWINGS = {
    "a signature": SIGNATURE,
    "a signature of straight strokes": "150 718 m 160 740 l 170 716 l 190 735 l S ",
    "a tick": "150 722 m 153 718 l 159 728 l S ",
}


@pytest.mark.parametrize("kind", DRAWINGS)
def test_a_drawing_is_marked_on_its_line(jail, lines, kind):
    page = shown("Customer:") + shown("Carrier:", y=660) + "140 717 m 300 717 l 140 657 m 300 657 l S "
    assert lines(raw_pdf(page + DRAWINGS[kind])) == ["Customer: [Drawing]", "Carrier:"]
    assert 'view="image"' in read_file(jail, "a.pdf")["unread"]


def test_a_chart_of_bars_is_a_drawing(lines):
    standing = "".join(f"{100 + 40 * n} 500 20 {size} re f " for n, size in enumerate((40, 150, 90)))
    lying = "".join(f"100 {500 + 40 * n} {size} 20 re f " for n, size in enumerate((40, 150, 90)))
    for bars in (standing, lying):
        assert lines(raw_pdf(shown("Sales") + shown("Source", y=400) + bars)) == [
            "Sales",
            "[Drawing]",
            "Source",
        ]


def test_rules_frames_and_shading_are_no_drawings(jail, put):
    grid = (
        "".join(f"60 {y} m 400 {y} l " for y in (740, 710, 680)) + "60 680 m 60 740 l 400 680 m 400 740 l S "
    )
    shading = ".9 g 60 710 100 30 re f 160 710 240 30 re f 0 g "
    put("a.pdf", raw_pdf(shading + grid + "50 50 500 700 re S " + shown("Rent")))
    assert "unread" not in read_file(jail, "a.pdf")


def test_what_is_drawn_in_a_form_object_counts_too(lines):
    content = shown("Fee is 500750", 74) + "105.5 723 m 124 723 l S " + SIGNATURE
    form = stream(content, "/Subtype/Form/BBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>")
    assert lines(raw_pdf("q .8 0 0 .8 20 -50 cm /Form Do Q", objects=[form])) == [
        "Fee is ~~500~~750 [Drawing]"
    ]


def test_a_picture_is_marked_and_named_however_full_its_page(jail, lines):
    prose = "".join(shown(CLAUSES[0], 20, 780 - 9 * n, size=7) for n in range(40))
    for place in ("612 0 0 792 0 0", "300 0 0 60 72 200", "60 0 0 9 72 200"):
        assert "[Picture]" in " ".join(lines(raw_pdf(f"q {place} cm /Im Do Q {prose}")))
        assert "picture" in read_file(jail, "a.pdf")["unread"]


def many_pages(count, logo=False):
    canvas = Canvas(data := io.BytesIO(), pageCompression=False)
    for number in range(1, count + 1):
        canvas.drawString(72, 700, f"Sheet {number}")
        if logo:
            canvas.addLiteral("q 80 0 0 30 72 780 cm BI /W 2 /H 2 /BPC 8 /CS /G ID !~~! EI Q")
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def test_a_logo_on_each_page_is_one_short_line(jail, put):
    put("a.pdf", many_pages(200, logo=True))
    unread = read_file(jail, "a.pdf")["unread"]
    assert "1-200" in unread
    assert len(unread) < 200


@pytest.mark.slow
def test_a_file_of_too_many_pages_is_read_in_part(jail, put):
    put("a.pdf", many_pages(10_001))
    reply = read_file(jail, "a.pdf", pages="200")
    assert reply["content"] == "Sheet 200\n"
    assert "pages 201-10001 were not read" in reply["unread"]


def test_damaged_pages_are_named_and_the_rest_is_read(jail, put):
    long = "".join(shown(f"Line {n * 7919}", y=760 - 12 * n) for n in range(60))
    packed = zlib.compress(long.encode()).decode("latin-1")
    contents = [stream(each, "/Filter/FlateDecode") for each in ("x" + packed[:0:-1], packed[:300], packed)]
    data = raw_pdf("", "", "", "", shown("End"), objects=["null", *contents])
    for page in range(3):
        data = data.replace(b"/Contents 8%d 0 R" % page, b"/Contents 1%d 0 R" % (page + 1))
    put("a.pdf", data.replace(b"63 0 R 64 0 R", b"99 0 R 64 0 R"))
    reply = read_file(jail, "a.pdf")
    assert reply["unread_pages"] == [1, 4]
    assert "page 2: its content is damaged" in reply["unread"]
    assert reply["content"].endswith(f"Line {59 * 7919}\n\nEnd\n")


def test_an_italic_double_f_keeps_both_letters(lines):
    font = "/I<</Type/Font/Subtype/Type1/BaseFont/Times-Italic>>"
    places = zip("effect", (72, 76.9, 79.7, 82.8, 87.7, 92.6), strict=True)
    assert lines(raw_pdf("".join(shown(letter, x, font="I") for letter, x in places), fonts=font)) == [
        "effect"
    ]


def scattered_page(rng):
    """Return a page of words, rules and shapes at random places, and its words."""
    words = []
    page = ""
    for row in range(rng.choice((1, 3, 30))):
        for column in rng.sample(range(6), rng.randint(1, 6)):
            number = len(words)
            words.append(
                rng.choice((f"word{number}x", f"Name{number}x:", f"{number}.25", f"the{number}x and more"))
            )
            x = 20 + 95 * column + rng.choice((0, 0, 7))
            y = 760 - 22 * row + rng.choice((0, 0, -6, 4))
            page += shown(words[-1], x, y, size=rng.choice((6, 9, 9)))
            page += rng.choice(("", "", f"{x - 2} 0 m {x - 2} 790 l S ", f"0 {y - 3} 600 1 re f ", SIGNATURE))
    return page, " ".join(words).split()


def test_no_word_is_lost_or_doubled_wherever_it_stands(jail, put):
    rng = random.Random(26)
    for _ in range(6):
        pages = [scattered_page(rng) for _ in range(15)]
        put("a.pdf", raw_pdf(*(page for page, _ in pages)))
        text = re.sub(r"\[Drawing\]|[|~]", " ", whole_text(jail, "a.pdf"))
        assert sorted(text.split()) == sorted(word for _, words in pages for word in words)
