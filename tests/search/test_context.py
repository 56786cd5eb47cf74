"""The lines around a match, and what a reply says of where they are."""

import pytest

from carrel.search import search_files
from carrel.tools.search_tool import SEARCH_FILES
from tests.documents.samples import pdf
from tests.support.files import matches, refused


@pytest.mark.parametrize(
    ("options", "before", "after"),
    [
        ({"before": 2}, ["1", "2"], []),
        ({"after": 1}, [], ["4"]),
        ({"context": 1, "after": 2}, ["2"], ["4", "5"]),
        ({"context": 2, "before": 0}, [], ["4", "5"]),
    ],
)
def test_context_is_asked_for_on_either_side(jail, put, options, before, after):
    put("a.txt", "1\n2\n3\n4\n5\n")
    (match,) = matches(jail, "3", **options)
    assert (match["before"], match["after"]) == (before, after)


@pytest.mark.parametrize("side", ["before", "after"])
def test_too_much_context_is_refused_by_its_name(jail, side):
    with refused("invalid_argument") as caught:
        search_files(jail, "a", **{side: 101})
    assert side in caught.value.detail


def test_context_on_another_page_names_that_page(jail, put):
    put("a.pdf", pdf("one\ntwo", "needle\nthree", "four\nfive"))
    result = search_files(jail, "needle", before=1, after=3)
    (match,) = result["matches"]
    assert [(place["line"], place["page"]) for place in match["context_places"]] == [(2, 1), (5, 3), (6, 3)]
    assert SEARCH_FILES.render(result).splitlines() == [
        "a.pdf",
        "2-[page 1] two",
        "3:[page 2] needle",
        "4-three",
        "5-[page 3] four",
        "6-five",
    ]


def test_long_lines_of_context_show_the_end_that_is_near_the_match(jail, put):
    put("a.txt", f"far {'x' * 2000} near\nneedle\nnear {'x' * 2000} far\n")
    (match,) = matches(jail, "needle", context=1)
    assert match["before"][0].endswith("x near")
    assert match["after"][0].startswith("near x")
