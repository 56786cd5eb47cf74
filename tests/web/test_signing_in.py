import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from carrel.accounts import sign_in
from carrel.accounts.tokens import issue_token, revoke_user
from carrel.accounts.users import ensure_user, find_user, set_password
from carrel.db.schema import tokens
from carrel.errors import CarrelError
from tests.web.visitor import field, form_of, text_box, words

PASSWORD = "correct horse"


@pytest.fixture
def account(store):
    set_password(store, user := ensure_user(store, "owner"), PASSWORD)
    return user


def is_in(someone):
    return someone.get("/account").url.path == "/account"


def test_a_password_signs_in_and_goes_on_to_the_page_that_was_asked_for(visitor, account, case):
    someone = visitor()
    asked = someone.get(case.url, path="Notes")
    form = {"do": "sign-in", "sign_in_name": " owner ", "sign_in_password": PASSWORD}
    arrived = someone.http.post(str(asked.url), data=form)
    assert (asked.url.path, arrived.url.path, arrived.url.query) == ("/sign-in", case.url, b"path=Notes")


OTHER_SITES = ["//other.test/", "/\\other.test", "http://other.test/", "/\t/other.test"]


def test_signing_in_never_goes_on_to_another_site(me):
    for target in OTHER_SITES:
        assert (
            me.http.get("/sign-in", params={"next": target}, follow_redirects=False).headers["location"]
            == "/"
        )


def test_a_wrong_password_reads_like_an_unknown_name_and_keeps_the_name(visitor, account):
    wrong, unknown = (visitor().sign_in(name=name, password="a bad guess") for name in ("owner", "nobody"))
    assert (wrong.status_code, words(wrong)) == (unknown.status_code, words(unknown))
    assert (wrong.status_code, field(wrong, "sign_in_name")) == (401, "owner")
    assert "a bad guess" not in wrong.text


@pytest.mark.settings(sign_in_attempts=2)
def test_failures_hold_off_a_name_but_neither_its_neighbours_nor_a_token(visitor, account, token_of, store):
    first, second = (visitor(client=(f"127.0.0.{number}", 1)) for number in (1, 2))
    set_password(store, ensure_user(store, "other"), PASSWORD)
    tries = [first.sign_in(name="owner", password="wrong").status_code for _ in range(25)]
    assert tries == [401] * 2 + [429] * 23
    held = second.sign_in(name="owner", password=PASSWORD)
    assert (held.status_code, held.headers["retry-after"]) == (429, "900")
    assert first.sign_in(name="other", password=PASSWORD).status_code == 200
    second.sign_in(token=token_of("owner"))
    assert is_in(second)


@pytest.mark.settings(sign_in_attempts=1)
def test_an_address_is_held_off_after_ten_times_as_many_and_then_holds_off_no_name(visitor, account):
    first, second = (visitor(client=(f"127.0.0.{number}", 1)) for number in (1, 2))
    assert [first.sign_in(token="wrong").status_code for _ in range(11)] == [401] * 10 + [429]
    assert first.sign_in(name="owner", password="wrong").status_code == 429
    assert second.sign_in(name="owner", password=PASSWORD).status_code == 200


@pytest.mark.settings(sign_in_attempts=1)
def test_a_new_password_from_an_admin_ends_the_hold(visitor, account):
    someone = visitor()
    assert [someone.sign_in(name="owner", password="wrong").status_code for _ in range(2)] == [401, 429]
    visitor("admin").does("/user?name=owner", "password", password="a new password")
    assert someone.sign_in(name="owner", password="a new password").status_code == 200


def test_the_first_runs_link_ends_when_a_password_is_set(visitor, store):
    link = sign_in.sign_in_link_path(store, ensure_user(store, "admin"))
    visitor("admin").does("/account", "password", password=PASSWORD)
    assert visitor().get(link).status_code == 401


def test_a_forgotten_password_is_replaced_soon_after_signing_in_with_a_token(account, visitor, store):
    late = visitor("owner")
    with store.db.write() as connection:
        connection.execute(update(tokens).values(created_at=tokens.c.created_at - 16 * 60_000))
    assert late.post("/account", "password", password="a new password").status_code == 403
    fresh = visitor("owner")
    assert "Current password" not in fresh.reads("/account")
    fresh.does("/account", "password", password="a new password")
    assert visitor().sign_in(name="owner", password="a new password").status_code == 200


def test_a_held_form_asks_for_its_password_again_and_waits_for_it(visitor, store, token_of):
    admin = visitor("admin")
    form = {"do": "add", "form_token": admin.form_token, "name": "new", "password": PASSWORD}
    admin.http.cookies.clear()
    held = admin.http.post("/users", data=form)
    assert PASSWORD not in held.text
    signing = {"sign_in_name": "", "sign_in_token": token_of("admin")}
    waiting = admin.http.post("/users", data={**form_of(held, "add"), "do": "add", **signing})
    assert (is_in(admin), find_user(store, "new")) == (True, None)
    admin.does("/users", "add", **{**form_of(waiting, "add"), "password": PASSWORD})
    assert visitor().sign_in(name="new", password=PASSWORD).status_code == 200


@pytest.mark.settings(sign_in_attempts=2)
def test_guesses_sent_at_once_do_not_outrun_the_limit(store, account):
    def guess(number):
        with pytest.raises(CarrelError) as refusal:
            sign_in.sign_in_with_password(store, "owner", "wrong", f"address {number}")
        return refusal.value.code

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(guess, range(8))).count("unauthorized") == 2


@pytest.mark.settings(sign_in_attempts=1)
def test_right_passwords_do_not_count_towards_the_limit(visitor, account):
    assert [visitor().sign_in(name="owner", password=PASSWORD).status_code for _ in range(2)] == [200, 200]


def test_only_a_users_token_signs_in_and_only_a_sign_in_is_a_cookie(visitor, store, owner, agent):
    link = issue_token(store, ensure_user(store, "owner"), "link")["token"]
    for token in (agent.with_token().api.token, link, "carrel_unknown"):
        assert visitor().sign_in(token=token).status_code == 401
    for token in (agent.with_token().api.token, link, owner.token):
        assert not is_in(visitor(cookies={"carrel_sign_in": token}))


def test_the_api_takes_no_cookie(me):
    assert me.get("/v1/cases").status_code == 401


def test_the_link_signs_in_once(visitor, store):
    link, first, second = sign_in.sign_in_link_path(store, ensure_user(store, "admin")), visitor(), visitor()
    second.http.head(link)
    assert "You have no password yet" in first.reads(link)
    assert "has been used" in words(second.get(link))
    assert (is_in(first), is_in(second)) == (True, False)


def test_an_expired_link_does_not_sign_in(visitor, store):
    code = issue_token(store, ensure_user(store, "admin"), "link", expires_in=-1)["token"]
    assert visitor().get(sign_in.LINK_PATH, code=code).status_code == 401


@pytest.mark.parametrize(
    ("address", "secure"),
    [
        ("http://testserver", False),
        ("https://testserver", True),
        pytest.param("http://testserver", True, marks=pytest.mark.settings(public_url="https://carrel.test")),
    ],
)
def test_the_cookie_is_hidden_from_scripts_and_other_sites(visitor, token_of, address, secure):
    answer = visitor(base_url=address, follow_redirects=False).sign_in(token=token_of("owner"))
    flags = set(answer.headers["set-cookie"].lower().split("; "))
    assert {"httponly", "samesite=lax"} <= flags
    assert ("secure" in flags) == secure


def test_signing_out_ends_the_sign_in_on_the_server(me, visitor):
    copy = visitor(cookies=dict(me.http.cookies))
    assert is_in(copy)
    assert "You have signed out" in words(me.does("/sign-in", "sign-out"))
    assert (is_in(me), is_in(copy)) == (False, False)


@pytest.mark.settings(sign_in_hours=0.001 / 3600)
def test_a_sign_in_expires(store, token_of):
    token = sign_in.sign_in_with_token(store, token_of("owner"), "")
    time.sleep(0.01)
    with pytest.raises(CarrelError, match="expired"):
        sign_in.signed_in(store, token)


def test_changing_a_password_needs_the_current_one_and_signs_other_browsers_out(account, visitor):
    me, other = visitor(), visitor("owner")
    me.sign_in(name="owner", password=PASSWORD)
    assert (
        me.post("/account", "password", current_password="no", password="a new password").status_code == 403
    )
    me.does("/account", "password", current_password=PASSWORD, password="a new password")
    assert (is_in(me), is_in(other)) == (True, False)
    assert other.sign_in(name="owner", password="a new password").status_code == 200


def test_a_form_that_outlives_its_sign_in_is_held_and_sent_after_signing_in(me, case, store, token_of):
    form = {"do": "save", "form_token": me.form_token, "version": "", "text": "\nAn hour’s <work>"}
    address = f"{case.url}/edit?path=late.txt"
    revoke_user(store, ensure_user(store, "owner"))
    held = me.http.post(address, data=form)
    mistyped = me.http.post(address, data={**form, "sign_in_name": "", "sign_in_token": "wrong"})
    assert text_box(held) == field(held, "text") == field(mistyped, "text") == form["text"]
    assert not (case.root / "late.txt").exists()
    me.http.post(address, data={**form, "sign_in_name": "", "sign_in_token": token_of("owner")})
    assert (case.root / "late.txt").read_text() == form["text"]
    assert is_in(me)
