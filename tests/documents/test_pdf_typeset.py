"""What a typesetter prints in its own way: superscripts from the font, and tight tables with lines."""

import typst

from tests.support.files import whole_text


def typeset(tmp_path, source):
    (tmp_path / "a.typ").write_text(source)
    return typst.compile(tmp_path / "a.typ")


def test_a_font_s_own_superscripts_do_not_join_the_number_before_them(jail, put, tmp_path):
    put(
        "a.pdf",
        typeset(tmp_path, "Pay 900#super[1] for 45 m#super[2] of A4 at 10#super[12] or less.#super[3]"),
    )
    assert whole_text(jail, "a.pdf").strip() == "Pay 900^1 for 45 m^2 of A4 at 10^12 or less.^3"


def test_a_table_with_lines_keeps_columns_that_have_one_value_each(jail, put, tmp_path):
    put("a.pdf", typeset(tmp_path, "#table(columns: 3, [Rent], [], [900], [Repairs], [120], [])"))
    assert whole_text(jail, "a.pdf").splitlines() == ["| Rent |  | 900 |", "| Repairs | 120 |  |"]
