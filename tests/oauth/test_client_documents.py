"""Clients that are known by a document. Names go to a mock resolver, and requests to a mock or a server of our own."""

import json
import socket
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import certifi
import httpx
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from carrel.accounts.oauth import client_documents
from tests.oauth.application import CALLBACK, Application
from tests.web.visitor import words

URL = "https://app.example/client.json"
PUBLIC = "203.0.114.7"  # only ever given to the mock transport
NOT_PUBLIC = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%1 fd00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::ffff:10.1.2.3 ::10.1.2.3 64:ff9b::10.1.2.3
    2002:a01:203::1 2001:0:1::1
""".split()  # noqa: SIM905


def document(url=URL, **changes):
    return json.dumps(
        {"client_id": url, "client_name": "Published", "redirect_uris": [CALLBACK], **changes}
    ).encode()


@pytest.fixture
def dns(monkeypatch):
    """A list of answers, each a list of addresses. The last one is repeated."""
    answers = []

    def resolve(host, port, *arguments, **options):
        addresses = answers.pop(0) if len(answers) > 1 else answers[0]
        if not addresses:
            raise socket.gaierror(socket.EAI_NONAME, "unknown")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, 0)) for address in addresses]

    resolver = SimpleNamespace(getaddrinfo=resolve, gaierror=socket.gaierror, SOCK_STREAM=socket.SOCK_STREAM)
    monkeypatch.setattr(client_documents, "socket", resolver)
    return answers


@pytest.fixture
def network(monkeypatch):
    """Takes the place of the network: it notes each request, and answers with `body`."""
    network = SimpleNamespace(requests=[], body=document())

    async def answer(transport, request):
        network.requests.append(request)
        return httpx.Response(200, stream=httpx.ByteStream(network.body))

    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", answer)
    return network


def test_a_client_connects_by_its_document_which_is_fetched_for_nobody_unknown(
    http, me, visitor, dns, network
):
    dns.append([PUBLIC])
    app = Application(http, URL)
    assert visitor().get(app.consent_url()).url.path == "/sign-in"
    assert app.redeem("code").status_code == 400
    assert network.requests == []
    page = me.reads(app.consent_url())
    assert "Published" in page
    assert "in a description at app.example" in page
    assert app.works(app.refresh(app.connect(me)).json())


def test_no_request_goes_to_an_address_that_is_not_public(http, me, dns, network):
    consent_url = Application(http, URL).consent_url()
    for addresses in ([], *([address] for address in NOT_PUBLIC)):
        dns[:] = [addresses]
        assert "could not be reached at a public address" in words(me.get(consent_url))
    assert network.requests == []
    dns[:] = [["10.1.2.3", PUBLIC], ["10.1.2.3"]]  # the name is bound anew after the first look-up
    assert me.get(consent_url).status_code == 200
    [request] = network.requests
    assert (request.url.host, request.headers["host"]) == (PUBLIC, "app.example")


def test_a_document_must_be_in_order(http, me, dns, network):
    dns.append([PUBLIC])
    app = Application(http, URL)
    for url in (
        "https://app.example",
        "https://a@app.example/c",
        "https://app.example/a/../c",
        URL + "#a",
        "http://app.example/c",
    ):
        assert me.get(app.consent_url(client_id=url)).status_code == 400
    assert network.requests == []
    by_key = {"token_endpoint_auth_method": "private_key_jwt"}
    for network.body, status in [
        (b"<html>", 400),
        (document("https://other.example/client.json"), 400),
        (document(redirect_uris=["https://other.example/"]), 400),
        (document(**by_key), 400),
        (document(**by_key, token_endpoint_auth_methods_supported=["private_key_jwt", "none"]), 200),
    ]:
        assert me.get(app.consent_url()).status_code == status, network.body
    network.body = document(redirect_uris=["javascript:alert(1)"])
    assert app.ask(me, query={"redirect_uri": None}).status_code == 400


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response_only(302 if self.path == "/moved" else 200)
        self.send_header("Location", "/good")
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(document(f"https://{self.headers['host']}{self.path}"))
            while self.path in ("/endless", "/slow"):
                self.wfile.write(b" " * (4096 if self.path == "/endless" else 1))
                time.sleep(0.01)


def write_certificate(path, host):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """An HTTPS server on loopback, with a trusted certificate for app.example."""
    certificate = tmp_path / "app.pem"
    write_certificate(certificate, "app.example")
    monkeypatch.setattr(certifi, "where", lambda: str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.socket, server.paths = tls.wrap_socket(server.socket, server_side=True), []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_real_fetch_checks_the_certificate_and_is_bounded(app, me, dns, publisher, monkeypatch):
    def page(path, host="app.example"):
        return words(me.get(app.consent_url(client_id=f"https://{host}:{publisher.server_port}{path}")))

    dns.append(["127.0.0.1"])
    assert "could not be reached" in page("/good")
    assert publisher.paths == []
    monkeypatch.setattr(client_documents, "is_public", lambda address: address == "127.0.0.1")
    assert "Published" in page("/good")
    assert "with a valid certificate" in page("/good", "other.example")
    assert "the status 302" in page("/moved")
    assert "larger than 16384 bytes" in page("/endless")
    assert publisher.paths == ["/good", "/moved", "/endless"]
    monkeypatch.setattr(client_documents, "_SECONDS", 0.2)
    assert "more than 0.2 seconds" in page("/slow")
