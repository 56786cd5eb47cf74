"""The page over plain HTTP: what a browser would send, without the cost of one."""

import html
import re
from types import SimpleNamespace


class Visitor:
    def __init__(self, http):
        self.http = http

    def sign_in(self, **fields):
        form = {f"sign_in_{name}": value for name, value in fields.items()}
        return self.http.post("/sign-in", data={"do": "sign-in", **form})

    @property
    def form_token(self):
        return re.search(r'name="form_token" value="(\w+)"', self.http.get("/account").text)[1]

    def get(self, url, **query):
        return self.http.get(url, params=query or None)

    def reads(self, url, **query):
        """The words of a screen that must open."""
        response = self.get(url, **query)
        assert response.status_code == 200, words(response)
        return words(response)

    def post(self, url, do, headers=None, **fields):
        return self.http.post(url, data={"do": do, "form_token": self.form_token, **fields}, headers=headers)

    def does(self, url, do, **fields):
        """A form that must be accepted."""
        response = self.post(url, do, **fields)
        assert response.status_code == 200, words(response)
        return response

    def upload(self, base, path, content, headers=None, **query):
        headers = {"Carrel-Form-Token": self.form_token, **(headers or {})}
        return self.http.put(
            f"{base}/upload", params={"path": path, **query}, content=content, headers=headers
        )


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def field(response, name):
    return html.unescape(re.search(rf'name="{name}"[^>]*?\svalue="([^"]*)"', response.text)[1])


def text_box(response):
    return html.unescape(re.search(r"<textarea[^>]*>\n(.*?)</textarea>", response.text, re.DOTALL)[1])


def links(response):
    return [html.unescape(found) for found in re.findall(r'<a [^>]*?href="(/[^"#]*)', response.text)]


def link(response, screen):
    """The first that leads to that screen with a query."""
    return next(each for each in links(response) if f"{screen}?" in each)


def rows(response):
    """The words of each row of the screen's list."""
    listed = re.search(r'<ul class="rows[^>]*>(.*?)</ul>', response.text, re.DOTALL)[1]
    return [words(SimpleNamespace(text=row)) for row in listed.split("<li>")[1:]]


def form_of(response, do):
    """What the form of that action would send untouched, apart from what every form sends."""
    forms = re.findall("<form.*?</form>", response.text, re.DOTALL)
    form = next(each for each in forms if f'name="do" value="{do}"' in each)
    found = re.findall(r'<input [^>]*?name="(\w+)"[^>]*?\svalue="([^"]*)"', form)
    return {name: html.unescape(value) for name, value in found if name not in ("do", "form_token")}
