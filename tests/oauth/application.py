"""An OAuth client, written out request by request, over any httpx client."""

from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.mcp.wires import request

CALLBACK = "https://app.example/callback"
VERIFIER = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"  # this pair is the example in RFC 7636
CHALLENGE = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def given(fields):
    return {name: value for name, value in fields.items() if value is not None}


class Application:
    def __init__(self, http, client_id=None, **metadata):
        self.http = http
        self.resource = http.get("/.well-known/oauth-protected-resource/mcp").json()["resource"]
        if client_id is None:
            metadata = {"client_name": "Assistant", "redirect_uris": [CALLBACK], **metadata}
            self.registration = http.post("/oauth/register", json=metadata).raise_for_status().json()
        self.id = client_id or self.registration["client_id"]

    def consent_url(self, **changes):
        query = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": CALLBACK,
            "state": "a b&c/",
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
            "resource": self.resource,
        }
        return "/oauth/authorize?" + urlencode(given(query | changes))

    def ask(self, person, do="allow", query=None, **fields):
        """The answer to the consent form, as that signed-in `Visitor` sends it."""
        form = {"do": do, "form_token": person.form_token, **fields}
        return person.http.post(self.consent_url(**(query or {})), data=form, follow_redirects=False)

    def code(self, person, case=None, **fields):
        return query_of(self.ask(person, query={"case": case}, **fields).headers["location"])["code"]

    def redeem(self, code, auth=None, **changes):
        form = {
            "grant_type": "authorization_code",
            "client_id": self.id,
            "code": code,
            "code_verifier": VERIFIER,
            "redirect_uri": CALLBACK,
            "resource": self.resource,
        }
        return self.http.post("/oauth/token", data=given(form | changes), auth=auth)

    def connect(self, person, case=None, **fields):
        return self.redeem(self.code(person, case, **fields)).raise_for_status().json()

    def refresh(self, tokens, **changes):
        form = {"grant_type": "refresh_token", "client_id": self.id, "refresh_token": tokens["refresh_token"]}
        return self.http.post("/oauth/token", data=form | changes)

    def revoke(self, token):
        return self.http.post("/oauth/revoke", data={"client_id": self.id, "token": token})

    def post(self, tokens, body, url="/mcp"):
        return self.http.post(
            url, content=body, headers={"Authorization": f"Bearer {tokens['access_token']}"}
        )

    def works(self, tokens):
        status = self.post(tokens, request("ping")).status_code
        assert status in (200, 401)
        return status == 200

    def call(self, tokens, tool, /, **arguments):
        return self.post(tokens, request("tools/call", {"name": tool, "arguments": arguments})).json()[
            "result"
        ]
