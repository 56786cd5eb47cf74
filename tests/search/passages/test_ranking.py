"""Which spellings find each other, what comes first, and how much of it is given."""

import io
import textwrap
import zipfile

import pytest

from carrel.files.read_lines import read_file
from carrel.search.passages import find_passages
from carrel.tools.passages import FIND_PASSAGES
from tests.documents.samples import pdf
from tests.support.files import refused

FILLER = "Nothing of interest happened on that day, and the weather stayed as it was.\n"

SPELLINGS = [
    ("$18,450.00", "18450", "18.450,00 €", "18 450,00", "18\u202f450", "CHF18'450.–", "18450.00", "١٨٬٤٥٠"),
    ("7200", "7,200", "7.200"),
    ("12,34,567", "1,234,567", "1234567"),
    ("96.75", "96,75"),
    ("e-mail", "email", "E\u2011Mail"),
    ("sign-off", "signoff"),
    ("termi-\nnation", "termination"),
    ("401(k)", "401k", "401 (k)"),
    ("U.S.A.", "USA"),
    ("O’Brien", "OBrien"),
    ("Müller", "Mueller"),
    ("کلید", "كليد"),
    ("مدرسة", "مدرسه", "المدرسة", "وبالمدرسة"),
    ("مستشفى", "مستشفي"),
    ("می\u200cخواهم", "میخواهم"),
    ("פיקדון", "הפיקדון", "ובפיקדון", "מהפיקדון"),
    ('בע"מ', "בע״מ"),
    ("ज़मीन", "जमीन"),
    ("りんご", "リンゴ"),
]


def test_each_spelling_of_a_word_or_amount_finds_the_others_and_nothing_else(paths, put):
    for group, spellings in enumerate(SPELLINGS):
        for number, spelling in enumerate(spellings):
            put(f"{'x' * (group + 2)}/{'z' * (number + 2)}", f"It was {spelling} then{'!' * number}")
    for group, spellings in enumerate(SPELLINGS):
        wanted = {f"{'x' * (group + 2)}/{'z' * (number + 2)}" for number in range(len(spellings))}
        for spelling in spellings:
            assert set(paths(spelling, limit=100)) == wanted, spelling


def test_two_words_find_them_as_one_and_numbers_between_commas_stay_numbers(paths, put):
    put("a.txt", "The signoff came late.")
    put("b.csv", "Gate,120,450\n")
    assert paths("sign off") == ["a.txt"]
    assert paths("450") == ["b.csv"]


@pytest.mark.parametrize(
    ("query", "right", "wrong"),
    [
        ("clause 7(a)", "clause 7(a)", "clause 7(c)"),
        ("clause 7(i)", "clause 7 (i)", "clause 7(a)"),
        ("s. 12(b)", "s.12(b)(ii)", "s.12(a), plan b"),
        ("section 3.12", "section 3.12.1", "section 12.3"),
        ("AT&T", "AT&T", "at T"),
        ("r&d costs", "R&D costs", "D and R costs"),
        ("C++", "C++", "C#"),
        ("form I-9", "form I-9", "form 9"),
        ("2024-03-04", "2024-03-04", "2024-04-03"),
        ("$450.50", "450,50", "50.450"),
        ("organ", "organs", "organization organization"),
        ("policy", "policies", "police"),
        ("universe", "universe", "university university"),
        ("payment", "payment", "payments for the rent"),
    ],
)
def test_what_was_typed_comes_before_what_is_only_like_it(paths, put, query, right, wrong):
    put("first.txt", f"See {wrong}.")
    put("second.txt", f"See {right} for the rent.")
    assert paths(query)[0] == "second.txt"


def test_a_short_lease_comes_before_a_long_deposition(paths, put):
    pages = [
        f"Deposition of the caretaker\nPage {number}\nQ. Is this your deposition?\nA. Yes, part {number} of it."
        for number in range(30)
    ]
    for number in range(0, 30, 5):
        pages[number] += "\nQ. How much did the security guard see?"
    put("Deposition.pdf", pdf(*pages))
    put("lease.txt", f"The tenant pays a deposit of 1,400 pounds.\n{FILLER * 3}")
    assert paths("How much is the security deposit?")[0] == "lease.txt"


def test_one_file_does_not_take_every_place(paths, put):
    put(
        "roof.pdf",
        pdf(*(f"The roof leaked on day {number}, and the roof was mended." for number in range(40))),
    )
    put("letter.txt", f"{FILLER * 10}Somebody saw the roof.\n")
    assert paths("roof leak") == ["roof.pdf"] * 4 + ["letter.txt"]
    assert paths("roof leak", limit=100).count("roof.pdf") == 40


def test_a_pages_title_counts_for_all_of_the_page(find, put):
    rooms = "\n".join(f"Room {number} was clean and had been aired that morning." for number in range(30))
    mention = "Each exit inspection has a line about the oven, as was agreed."
    put(
        "a.pdf",
        pdf(f"Entry inspection\n{rooms}\nOven: new", mention, f"Exit inspection\n{rooms}\nOven: burnt"),
    )
    texts = [passage["text"] for passage in find("oven at the exit inspection")["passages"]]
    assert "burnt" in next(text for text in texts if "Oven:" in text)


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [("t.md", "| Flat | {} |\n| --- | --- |\n", "| {} | {} |\n"), ("t.csv", "Flat,{}\n", "{},{}\n")],
)
def test_a_tables_header_counts_for_its_later_rows(paths, put, name, header, row):
    for folder, column in {"1": "Rent", "2": "Arrears"}.items():
        rows = "".join(row.format(f"Number {number}", 500) for number in range(200))
        put(f"{folder}/{name}", header.format(column) + rows + row.format("Attic", folder * 3))
    assert paths("arrears of the attic")[0] == f"2/{name}"


def test_a_word_of_the_files_name_does_not_choose_the_page(find, put):
    pages = ["Bluebird is Bluebird, says Bluebird.", "The staff came to forty.", "They had a party."]
    put("Bluebird.pdf", pdf(*pages))
    assert find("Bluebird staff")["passages"][0]["page"] != 1


def test_weak_passages_are_left_out_unless_asked_for_and_that_is_said(find, put):
    put("answer.txt", "The boiler was serviced in March.")
    for number in range(9):
        put(f"{number}.txt", f"Letter {number} came in March.")
    result = find("boiler serviced in March")
    assert (len(result["passages"]), result["next_offset"]) == (3, 3)
    assert "offset=3" in FIND_PASSAGES.render(result)
    everything = find("boiler serviced in March", limit=10)
    assert len(everything["passages"]) == 10
    assert "next_offset" not in everything


def test_offsets_give_every_passage_once_in_the_same_order(find, jail_with, put):
    put("long.pdf", pdf(*(f"The boiler broke on day {number}." for number in range(30))))
    for number in range(15):
        put(f"{number}.txt", f"{FILLER * number}A boiler, no. {number}.\n")
    whole = find("boiler broke", limit=100)["passages"]
    assert len(whole) == 45

    for jail, limit in ((jail_with(), None), (jail_with(), 7), (jail_with(max_result_chars=1000), 20)):
        paged = []
        offset = 0
        while offset is not None:
            result = find_passages(jail, "workspace", "boiler broke", limit=limit, offset=offset)
            paged += result["passages"]
            offset = result.get("next_offset")
        assert paged == whole
    with refused("invalid_argument"):
        find("boiler", offset=1001)


LONG_ANSWER = "It is 1,400 pounds, " + "to be held in trust " * 12 + "until the end.\n"
ROWS = "".join(f"| Item {number} | 10 | 20 |\n" for number in range(8))


@pytest.mark.parametrize(
    "needed",
    [
        textwrap.fill("The deposit that the tenant has to pay " + "in good time " * 8 + "is 1,400.", 60)
        + "\n",
        f"Deposit\n\n{LONG_ANSWER}",
        f"Q. And the deposit?\nA. {LONG_ANSWER}",
        f"| Item | 2023 | 2024 |\n| --- | --- | --- |\n{ROWS}| Deposit | 900 | 1,400 |\n",
        f"One deposit was 900.\n{FILLER * 4}Another deposit was 1,400.\n",
    ],
)
def test_later_passages_are_trimmed_to_what_answers(jail, find, put, needed):
    best = f"Deposit, deposit, deposit.\n{FILLER * 8}"
    put("best.txt", best)
    put("other.txt", f"{FILLER * 4}{needed}{FILLER * 4}")

    result = find("deposit")

    first, second = result["passages"]
    assert first["text"] == best
    assert needed in second["text"]
    assert second["text"].replace(needed, "").count(FILLER) <= 3
    lines = second["end_line"] - second["start_line"] + 1
    assert second["text"] == read_file(jail, "other.txt", offset=second["start_line"], limit=lines)["content"]
    assert second["trimmed"]
    assert "excerpt" in FIND_PASSAGES.render(result)


def test_a_guessed_encoding_is_named_where_it_may_show_or_hide_a_passage(find, put):
    put("bill.txt", "Total: £450.00, à régler au café\n".encode("cp1252"))
    put("menu.txt", "Une crème")
    assert "encoding guessed as" in FIND_PASSAGES.render(find("total"))
    assert "'bill.txt' is a guess" in find("crème")["hint"]


def test_only_the_member_whose_encoding_is_a_guess_says_so(find, put):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("old.txt", "Total à régler au café, déjà payé".encode("cp1252"))
        archive.writestr("new.txt", "Total à payer")
    put("a.zip", data.getvalue())
    guessed = {passage["part_path"]: "guessed_encoding" in passage for passage in find("total")["passages"]}
    assert guessed == {"a.zip/old.txt": True, "a.zip/new.txt": False}
