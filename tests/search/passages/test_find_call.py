"""What find_passages finds, in which order, and how it quotes it."""

import unicodedata
from email.message import EmailMessage

import pytest

from carrel.files.read_lines import read_file
from carrel.search.passages import find_passages, index_update
from carrel.tools.passages import FIND_PASSAGES
from tests.documents.samples import pdf
from tests.support.files import refused

FILLER = "Nothing of interest happened on that day, and the weather stayed as it was.\n"


def test_a_question_finds_the_paragraph_that_answers_it(find, put):
    answer = "The tenant terminates this lease by giving two months of notice.\n"
    put("lease.txt", f"{FILLER * 12}\n{answer}{FILLER * 6}\n{FILLER * 12}")
    put("other.txt", "A notice was pinned to the door.\n")

    best = find("How much notice is needed for the termination of leases?")["passages"][0]

    assert best == {"path": "lease.txt", "start_line": 14, "end_line": 20, "text": answer + FILLER * 6}


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("The parties agreed on the payments.", "party agrees payment"),
        ("Die Verträge sind mit der Post zu senden, und das ist alles.", "Vertrag"),
        ("Die Kündigung ist da, und sie ist gültig.", "KUENDIGUNG"),
        ("Les chevaux sont dans le pré et ils ne sont pas à nous.", "cheval"),
        ("Договоры подписаны вчера.", "договора"),
        ("Hauptstraße", "HAUPTSTRASSE"),
        ("Łódź Søren", "lodz"),
        (unicodedata.normalize("NFD", "résumé"), "résumé"),
        ("résumé", "resume"),
        ("ﬁnancial", "ｆｉｎａｎｃｉａｌ"),
        ("indem\u00adnity", "indemnity"),
        ("the tenant’s\u00a0deposit", "tenant's"),
        ("Widget™", "widget"),
        ("租户必须在月底之前支付押金。", "押金是多少"),
        ("我的猫很可爱", "猫"),
        ("契約は来年の三月に終了します。", "いつ終了"),
        ("ｶﾞｲﾄﾞﾌﾞｯｸ", "ガイド"),
        ("임차인은 보증금을 지불한다", "보증금"),
        ("ผู้เช่าต้องจ่ายเงินมัดจำก่อน", "มัดจำ"),
        ("किरायेदार को किराया देना होगा", "किराया"),
        ("يدفع المُسْتَأْجِر الإيجار", "المستأجر"),
        ("call getUserName() first", "user name"),
        ("Revenue in FY2018", "2018"),
        ("Ask the IT desk", "IT"),
    ],
)
def test_words_are_found_in_any_form_and_script(paths, put, text, query):
    put("a.txt", text)
    put("b.txt", "Something else. 别的东西。 อื่น")
    assert paths(query) == ["a.txt"]


def test_a_files_name_counts_also_where_it_runs_words_together(paths, put):
    for name in ("ACME_2021", "BLUEBIRD_2021", "BLUEBIRD_2022"):
        put(f"reports/{name}.txt", f"Revenue was {len(name)} million in quarter {name[-1]}.\n")
    assert paths("Blue Bird revenue in FY2022")[0] == "reports/BLUEBIRD_2022.txt"
    assert paths("acme") == ["reports/ACME_2021.txt"]


def test_one_word_of_a_name_does_not_outweigh_the_answer_among_many_files(paths, put):
    for number in range(300):
        put(f"other/{number}.txt", f"Letter {number} about something.")
    put("notice.txt", "A letter about the garden.")
    put("lease.txt", "The notice period is two months, by letter.")
    assert paths("letter on the notice period")[0] == "lease.txt"


def test_a_heading_and_a_notes_description_count_for_all_below_them(find, put):
    body = f"{FILLER * 12}\nIt is due in March.\n{FILLER * 11}"
    put("a.md", f"# Rent\n\n{body}\n# Deposit\n\n{body.replace('March', 'April')}")
    put("Notes/n.md", f"_Description: Insurance premium_\n\n{body.replace('March', 'June')}")

    for query, month in {"deposit due": "April", "rent due": "March", "premium due": "June"}.items():
        texts = [passage["text"] for passage in find(query)["passages"] if "is due" in passage["text"]]
        assert month in texts[0]


def test_words_that_stand_together_come_first(paths, put):
    put("a.txt", "See section 4, and pay 12 pounds.")
    put("b.txt", "See section 12, and pay 4 pounds.")
    assert paths("section 12") == ["b.txt", "a.txt"]


def test_a_capital_letter_and_a_will_are_no_stop_words(paths, put):
    for name, text in {
        "1": "Exhibit B is here.",
        "2": "Exhibit A is here.",
        "3": "Her will is here.",
    }.items():
        put(name, text)
    assert paths("Where is Exhibit A?") == ["2", "1"]
    assert paths("Where is the will?") == ["3"]


def test_html_is_quoted_as_its_text_and_says_how_to_open_it(jail, find, put):
    put("a.html", "<html><style>p {}</style><body>\n\n<p>The <b>deposit</b> &amp; rent</p></body></html>")
    (passage,) = find("deposit")["passages"]
    assert "& rent" in passage["text"]
    assert (
        passage["text"]
        == read_file(jail, "a.html", view=passage["view"], offset=passage["start_line"])["content"]
    )


def test_an_attachment_is_named_with_its_passage(find, put):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "sender@example.com", "Terms"
    mail.set_content("See the attachment.")
    mail.add_attachment(pdf("Cover", "Liability is capped."), "application", "pdf", filename="terms.pdf")
    put("a.eml", mail.as_bytes())
    assert find("liability cap")["passages"][0]["part"] == "terms.pdf, page 2"


def test_equal_passages_come_once_and_name_the_other_files(find, paths, put):
    put("a.txt", "The deposit is held\nin escrow.\n")
    put("b.txt", "The deposit is held\r\nin escrow.")
    put("c.txt", "The deposit  is held in escrow.\n")
    put("d.txt", "A deposit of another kind, which is paid somewhat later.\n")
    assert paths("deposit", limit=2) == ["a.txt", "d.txt"]
    for number in range(30):
        put(f"e/{number:02}.txt", "The deposit is held\nin escrow.\n")
    first, other = find("deposit")["passages"]
    assert (first["copies"], first["also_in"][:3]) == (32, ["b.txt", "c.txt", "e/00.txt"])
    assert "copies" not in other


def test_finding_nothing_names_the_files_whose_encoding_is_a_guess(find, root):
    (root / "old.txt").write_bytes("Le café coûte très cher à Genève. ".encode("cp1252") * 3)
    assert "'old.txt' is a guess" in find("crème")["hint"]


def test_a_passage_of_a_document_keeps_to_its_page(find, put):
    put("a.pdf", pdf("Cover", "First line\nThe deposit is 500.", "Signatures"))
    assert find("deposit")["passages"] == [
        {
            "path": "a.pdf",
            "start_line": 2,
            "end_line": 3,
            "page": 2,
            "text": "First line\nThe deposit is 500.\n",
        }
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "windows-1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_passage_is_what_read_file_gives_for_its_lines(jail, find, put, encoding, line_end):
    text = "Le café était fermé à côté de l'église.\n" * 40 + "\nLa clé du dépôt.\n"
    put("a.txt", text.replace("\n", line_end).encode(encoding))

    (passage,) = find("dépôt")["passages"]

    lines = passage["end_line"] - passage["start_line"] + 1
    assert passage["end_line"] == 42
    assert ("guessed_encoding" in passage) == (encoding == "windows-1252")
    assert passage["text"] == read_file(jail, "a.txt", offset=passage["start_line"], limit=lines)["content"]


@pytest.mark.parametrize("filler", ["Some words stand here. ", "没有空格的句子", "x"])
def test_a_long_line_is_given_in_pieces_with_their_columns(find, put, filler):
    line = f"{filler * 900} needle {filler * 900}"
    put("a.txt", f"first\n{line}\nlast\n")

    (passage,) = find("needle")["passages"]

    assert (passage["start_line"], passage["end_line"]) == (2, 2)
    assert "needle" in passage["text"]
    assert len(passage["text"]) <= 1000
    assert line[passage["start_column"] - 1 :].startswith(passage["text"])


def test_path_and_glob_choose_the_files_before_the_limit(find, paths, put):
    for number in range(30):
        put(f"many/{number}.txt", f"deposit deposit {number}")
    put("few/a.md", FILLER + "deposit")
    put(".git/x", "deposit")

    assert paths("deposit", path="few", limit=1) == paths("deposit", glob="*.md", limit=1) == ["few/a.md"]
    assert paths("deposit", path="few/a.md") == ["few/a.md"]
    assert len(paths("deposit", limit=100)) == 31
    assert "`*.md` would choose" in find("deposit", glob="*.MD")["hint"]


def test_a_link_is_not_followed_out_of_the_workspace(paths, root, tmp_path):
    (tmp_path / "secret.txt").write_text("deposit")
    (root / "link.txt").symlink_to(tmp_path / "secret.txt")
    assert paths("deposit") == []


@pytest.mark.parametrize(
    "query", ['"deposit', "deposit*", "NOT deposit", "text:deposit -(", "deposit\0\ud800"]
)
def test_a_query_has_no_syntax(paths, put, query):
    put("a.txt", "deposit")
    assert paths(query) == ["a.txt"]


@pytest.mark.parametrize(
    "query", ["", " \n", "?*", "the", "What is it?", "WHAT IS IT", "der die das", "x " * 3000]
)
def test_a_query_that_cannot_rank_is_refused_with_a_hint(find, query):
    with refused("invalid_argument") as caught:
        find(query)
    assert "question" in caught.value.hint


def test_a_missing_path_and_too_high_a_limit_are_refused(find):
    with refused("not_found"):
        find("deposit", path="nowhere")
    with refused("invalid_argument"):
        find("deposit", limit=101)


def test_what_was_not_read_is_named_on_every_call(find, put, monkeypatch):
    monkeypatch.setattr(index_update, "MOST_TEXT", 1000)
    put("data.bin", b"\0\1\2")
    put("locked.pdf", pdf("deposit", password="secret"))
    put("long.log", f"deposit\n{FILLER * 20}")

    for result in (find("deposit"), find("deposit")):
        causes = {file["path"]: file["cause"] for file in result["skipped"]}
        assert causes == {"data.bin": "binary", "locked.pdf": "encrypted", "long.log": "partly"}
        assert [passage["path"] for passage in result["passages"]] == ["long.log"]


def test_passages_that_do_not_fit_are_left_out_whole_and_that_is_said(jail_with, put):
    for number in range(8):
        put(f"{number}.txt", f"deposit {number}\n{FILLER * 12}deposit")
    result = find_passages(jail_with(max_result_chars=3000), "workspace", "deposit")
    assert len(result["passages"]) == 3
    assert "best 3" in result["hint"]


def test_a_model_reads_each_passage_under_its_citation():
    passages = [
        {"path": "a.pdf", "start_line": 2, "end_line": 3, "page": 7, "text": "One\nTwo\n"},
        {
            "path": "m.eml",
            "start_line": 9,
            "end_line": 9,
            "start_column": 5,
            "part": "x.docx",
            "part_path": "m.eml/x.docx",
            "text": "Three",
        },
    ]
    assert FIND_PASSAGES.render({"passages": passages, "skipped": [], "pending": 2}).splitlines() == [
        "[a.pdf:2-3, page 7]",
        "One",
        "Two",
        "",
        "[m.eml:9, part of the line, in m.eml/x.docx]",
        "Three",
        "[2 files not indexed yet, and so not searched in full. Ask again shortly.]",
    ]
