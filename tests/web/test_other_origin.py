"""A host application's own page, on another origin, in Chromium."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support.api import Api
from tests.support.server import Server

UPLOAD = """async (url) => {
  const response = await fetch(url, { method: "PUT", body: document.querySelector("input").files[0] });
  return [response.status, response.headers.get("ETag")];
}"""
DOWNLOAD = """async ([url, headers]) => {
  const response = await fetch(url, { headers }).catch(() => null);
  return response && [response.status, response.headers.get("ETag"), await response.text()];
}"""
CALL_AND_LISTEN = """async ([events, tool, token]) => {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const stream = (await fetch(events, { headers })).body.pipeThrough(new TextDecoderStream());
  await fetch(tool, { method: "POST", headers, body: JSON.stringify({ path: "heard.txt", content: "" }) });
  for await (const text of stream) if (text.includes("heard.txt")) return true;
}"""


@contextmanager
def front_end(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.slow
def test_a_page_on_another_origin_uploads_and_downloads_through_links(browser, env, token_of, tmp_path):
    text = "<script>document.title = 'ran'</script>\n" * 50_000
    (chosen := tmp_path / "chosen.html").write_text(text)
    (tmp_path / "index.html").write_text("<title>Host</title><input type=file><a>Download</a>")
    with (
        front_end(tmp_path) as origin,
        front_end(tmp_path) as unlisted,
        Server({**env, "CARREL_ALLOWED_ORIGINS": origin}) as server,
        httpx.Client(base_url=server.url, timeout=60) as http,
        browser.new_context() as context,
    ):
        agent = Api(http, token_of("owner")).session().with_token()

        def link(method):
            body = {"path": "in/Café.html", "method": method}
            return agent.api.ok("POST", f"{agent.workspace}/links", body)["url"]

        page = context.new_page()
        page.goto(origin)
        page.set_input_files("input", chosen)
        status, etag = page.evaluate(UPLOAD, link("PUT"))
        assert (status, (agent.root / "in/Café.html").read_text()) == (201, text)

        url = link("GET")
        assert page.evaluate(DOWNLOAD, [url, {}]) == [200, etag, text]
        assert page.evaluate(DOWNLOAD, [url, {"Range": "bytes=1-6", "If-Range": etag}]) == [
            206,
            etag,
            "script",
        ]
        assert page.evaluate(DOWNLOAD, [url[:-1], {}])[0] == 401

        page.eval_on_selector("a", "(a, url) => { a.href = url }", url)
        with page.expect_download() as download:
            page.click("a")
        assert (download.value.suggested_filename, download.value.path().read_text()) == ("Café.html", text)
        assert page.title() == "Host"

        urls = [server.url + each for each in (f"{agent.workspace}/events", f"{agent.url}/tools/write_file")]
        assert page.evaluate(CALL_AND_LISTEN, [*urls, agent.api.token])

        page.goto(unlisted)
        assert page.evaluate(DOWNLOAD, [url, {}]) is None
