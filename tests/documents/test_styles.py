"""A style that strikes or hides text is applied, or the reply says that it was not."""

from carrel.files.read_lines import read_file

STRIKE = "{text-decoration: line-through}"
BODY = '<div class="body"><section><p class="old price">500</p></section></div><p class="old">900</p>'


def test_a_selector_of_several_steps_applies_to_what_it_selects(jail, put):
    struck = ["div.body p.old", "body .body > section > p", ".old.price", "div > * .price, div > * > .old"]
    for rules in [selector + STRIKE for selector in struck] + [f"div p{STRIKE} p{{text-decoration: none}}"]:
        put("a.html", f"<style>{rules}</style>{BODY}")
        result = read_file(jail, "a.html", view="text")
        assert (result["content"], result.get("unread")) == ("~~500~~\n900\n", None), rules
    for selector in ("div > p", "nav p", "p:hover", "td[title]"):
        put("a.html", f"<style>{selector}{STRIKE}</style>{BODY}")
        result = read_file(jail, "a.html", view="text")
        assert (result["content"], result.get("unread")) == ("500\n900\n", None), selector


def test_styles_that_are_not_applied_are_named(jail, put):
    for head in (f"<style>div + p.old{STRIKE}</style>", '<link rel="stylesheet" href="a.css">'):
        put("a.html", head + BODY)
        assert "may hide or strike text" in read_file(jail, "a.html", view="text")["unread"]
