from tests.web.visitor import words


def test_an_argument_is_named_as_the_form_names_it(me):
    refused = me.post("/", "create", title="A case", case_number="1" * 10_000)
    assert "The case number has 10000 characters" in words(refused)
