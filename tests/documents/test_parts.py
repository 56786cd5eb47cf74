"""A mail or a ZIP is a read-only folder: its parts are listed, read, downloaded and copied by their paths."""

import stat
import warnings
import zipfile
from email import message_from_bytes
from io import BytesIO

import pytest

from carrel.documents.limits import MOST_LEVELS, MOST_PARTS
from carrel.files.list_entries import list_files
from carrel.files.read_lines import read_file
from tests.documents.makers import archive, compound_file, mail, outlook
from tests.documents.samples import pdf
from tests.documents.test_archives import patched
from tests.support.files import listed, refused, whole_text

TERMS = pdf("Rent is 900", "Deposit is 1400")


def with_attachments(*files, subject="Offer"):
    message = mail(subject=subject)
    for name, data in files:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message


def zip_of(*members):
    """An archive in which a name may come twice."""
    with zipfile.ZipFile(file := BytesIO(), "w") as written, warnings.catch_warnings(action="ignore"):
        for name, data in members:
            written.writestr(name, data)
    return file.getvalue()


def paths(jail, path, **options):
    return [entry["path"] for entry in list_files(jail, path, **options)["entries"]]


def test_a_zip_is_listed_and_read_as_a_folder_also_within_another(jail, put):
    offer = with_attachments(("terms.pdf", TERMS)).as_bytes()
    put(
        "a.zip",
        archive({"letters/offer.eml": offer, "letters.txt": "one\n", "empty/": "", "__MACOSX/._x": "-"}),
    )
    assert paths(jail, "a.zip") == ["a.zip/empty", "a.zip/letters", "a.zip/letters.txt"]
    assert list_files(jail, "a.zip")["file"]["type"] == "file"
    assert paths(jail, "a.zip", pattern="**/*.eml") == ["a.zip/letters/offer.eml"]
    assert len(listed(jail, "a.zip", recursive=True, limit=1)) == 4
    [terms] = list_files(jail, "a.zip/letters/offer.eml")["entries"]
    assert (terms["path"], terms["size"]) == ("a.zip/letters/offer.eml/terms.pdf", len(TERMS))
    assert paths(jail, terms["path"]) == [terms["path"]]
    page = read_file(jail, terms["path"], pages="2")
    assert (page["path"], page["content"]) == (terms["path"], "Deposit is 1400\n")
    assert page["version"] == read_file(jail, "a.zip")["version"]
    with refused("is_directory"):
        read_file(jail, "a.zip/letters")
    with refused("not_a_directory"):
        read_file(jail, "a.zip/letters.txt/x")
    with refused("not_found") as error:
        read_file(jail, "a.zip/leters/offer.eml")
    assert error.value.extra["similar_paths"][0] == "a.zip/letters/offer.eml"
    put("a.zip", archive({"letters.txt": "two\n"}))
    assert whole_text(jail, "a.zip/letters.txt") == "two\n"


def test_attachments_of_one_name_each_have_a_path_and_a_forwarded_mail_is_a_file(jail, put):
    message = with_attachments(("a.txt", b"first"), ("a.txt", b"second"), ("../b:c.txt", b"third"))
    message.add_attachment(with_attachments(("terms.pdf", TERMS), subject="Re: lease"))
    put("m.eml", message.as_bytes())
    assert paths(jail, "m.eml") == [
        "m.eml/.._b_c.txt",
        "m.eml/Re_ lease.eml",
        "m.eml/a (2).txt",
        "m.eml/a.txt",
    ]
    assert "[Attachment: a (2).txt]\nsecond" in whole_text(jail, "m.eml")
    assert whole_text(jail, "m.eml/a (2).txt") == "second"
    assert whole_text(jail, "m.eml/Re: lease.eml/terms.pdf").startswith("Rent is 900")
    source = whole_text(jail, "m.eml/Re_ lease.eml", view="source")
    assert message_from_bytes(source.encode())["Subject"] == "Re: lease"

    separator = b"From a@example.com Mon Jan  5 10:00:00 2026\n"
    letters = [with_attachments(("a.txt", text)).as_bytes() for text in (b"one", b"two")]
    put("box.mbox", b"".join(separator + letter for letter in letters))
    assert [whole_text(jail, path) for path in paths(jail, "box.mbox")] == ["two", "one"]


def test_a_forwarded_mail_keeps_its_bytes(agent):
    inner = (
        f"Subject: Grüße{' and more' * 20}\nContent-Type: text/plain; charset=utf-8\n\nFrom Köln\n".encode()
    )
    head = b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: message/rfc822; name=x.eml\n\n"
    agent.raw("PUT", "m.eml", content=head + inner + b"\n--b--\n")
    assert agent.raw("GET", "m.eml/x.eml").content == inner


def test_an_attachment_of_a_mail_that_is_cut_short_says_so(jail, put):
    put("m.eml", with_attachments(("a.txt", b"line\n" * 200)).as_bytes()[:-300])
    assert "cut short" in read_file(jail, "m.eml/a.txt")["unread"]


@pytest.mark.parametrize(
    ("field", "cause"),
    [((8, "<H", 1), "encrypted"), ((16, "<I", 0), "damaged"), ((24, "<I", 3 << 30), "large")],
)
def test_a_part_that_does_not_open_is_named_and_the_rest_is_unpacked(agent, field, cause):
    (agent.root / "a.zip").write_bytes(patched(archive({"bad.txt": "a" * 999, "good.txt": "kept"}), *field))
    assert [file["path"] for file in agent.post("list_files", path="a.zip").json()["skipped"]] == [
        "a.zip/bad.txt"
    ]
    assert agent.post("read_file", path="a.zip/bad.txt").json()["cause"] == cause
    assert agent.post("copy_file", source="a.zip/bad.txt", destination="bad.txt").json()["cause"] == cause
    said = agent.post("copy_file", {"Accept": "text/plain"}, source="a.zip/", destination="out").text
    assert "a.zip/bad.txt" in said
    assert [file.name for file in (agent.root / "out").iterdir()] == ["good.txt"]


def test_the_limits_on_depth_and_number_hold_for_paths_too(jail, put):
    data = archive({"a.txt": "needle"})
    for _ in range(MOST_LEVELS):
        data = archive({"z.zip": data, "a.txt": "needle"})
    put("z.zip", data)
    assert whole_text(jail, "z.zip/" * MOST_LEVELS + "a.txt") == "needle"
    with refused("too_large"):
        read_file(jail, "z.zip/" * (MOST_LEVELS + 1) + "a.txt")
    put("many.zip", archive({f"{number}.txt": "" for number in range(MOST_PARTS + 1)}))
    assert str(MOST_PARTS) in list_files(jail, "many.zip", limit=1)["skipped"][0]["reason"]
    put("broken.zip", data[:40])
    listing = list_files(jail, "broken.zip")
    assert (listing["entries"][0]["path"], listing["skipped"][0]["path"]) == ("broken.zip", "broken.zip")


def test_unpacking_is_one_change_and_no_name_leads_out_or_overwrites(agent):
    link = zipfile.ZipInfo("link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    wanted = {
        "../up.txt": "up.txt",
        "/root.txt": "root.txt",
        "C:\\dos\\..\\x.txt": "dos/x.txt",
        "UP.txt": "UP (2).txt",
        "up.txt": "up (3).txt",
        "root.txt/inner": "root (2).txt/inner",
        "DOS/y.txt": "dos/y.txt",
        "CON": "CON_",
        ".carrel-tmp-1": "carrel-tmp-1",
        "a?.txt ": "a_.txt",
    }
    (agent.root / "a.zip").write_bytes(
        zip_of(*((name, name) for name in wanted), (link, "../a.zip"), ("e/", ""))
    )
    result = agent.post("copy_file", source="a.zip/", destination="out").json()
    out = agent.root / "out"
    files = [file for file in out.rglob("*") if not file.is_dir()]
    assert {file.read_text(): str(file.relative_to(out)) for file in files} == wanted
    assert (out / "e").is_dir()
    assert [file["path"] for file in result["skipped"]] == ["a.zip/link"]
    assert agent.post("copy_file", source="a.zip/", destination="out").json()["code"] == "already_exists"
    assert [change["path"] for change in agent.call("file_history")["changes"]].count("out") == 1
    agent.call("restore_file", path="out")
    assert not out.exists()


def test_a_part_is_downloaded_copied_and_found_but_never_written(agent):
    data = archive({"in/terms.pdf": TERMS, "in.zip": archive({"x.txt": "x"})})
    first = agent.raw("PUT", "a.zip", content=data).json()["version"]
    assert agent.raw("GET", "a.zip/in/terms.pdf").content == TERMS
    assert agent.raw("GET", "a.zip/in").json()["entries"][0]["path"] == "a.zip/in/terms.pdf"
    [match] = agent.post("search_files", pattern="Deposit").json()["matches"]
    assert match["part_path"] == "a.zip/in/terms.pdf"
    said = agent.post("search_files", {"Accept": "text/plain"}, pattern="Deposit").text
    assert "[a.zip/in/terms.pdf, page 2] Deposit" in said
    assert (
        "Rent" in agent.call("compare_files", path="a.zip/in/terms.pdf", other="a.zip/in.zip/x.txt")["diff"]
    )
    copies = {"a.zip/in/terms.pdf": "t.pdf", "a.zip/in": "in", "a.zip/in.zip/": "x", "a.zip": "b.zip"}
    changes = [{"action": "copy", "source": old, "destination": new} for old, new in copies.items()]
    changes.append({"action": "copy", "source": "b.zip/in.zip/x.txt", "destination": "y.txt"})
    assert agent.post("change_files", changes=changes).is_success
    copied = [
        (agent.root / path).read_bytes() for path in ("t.pdf", "in/terms.pdf", "x/x.txt", "b.zip", "y.txt")
    ]
    assert copied == [TERMS, TERMS, b"x", data, b"x"]

    for tool, arguments in {
        "write_file": {"path": "a.zip/new.txt", "content": "x"},
        "delete_file": {"path": "a.zip/in/terms.pdf"},
        "move_file": {"source": "a.zip/in/terms.pdf", "destination": "u.pdf"},
        "copy_file": {"source": "t.pdf", "destination": "a.zip/u.pdf"},
    }.items():
        assert "copy_file from 'a.zip/'" in agent.post(tool, **arguments).json()["hint"]
    agent.raw("PUT", "a.zip", content=archive({}))
    assert agent.post("read_file", path="a.zip/in.zip/x.txt", version=first).json()["content"] == "x"


def test_a_narrow_token_reaches_the_parts_of_what_it_may_read_and_no_others(agent):
    for path in ("open.zip", "secret.zip"):
        agent.raw("PUT", path, content=archive({"a.txt": path}))
    narrow = agent.with_token(read=["open.zip"], write=["out"])
    assert narrow.read("open.zip/a.txt") == "open.zip"
    assert narrow.refused("read_file", path="secret.zip/a.txt")["code"] == "not_found"
    assert narrow.refused("list_files", path="secret.zip/")["code"] == "not_found"
    assert narrow.refused("copy_file", source="secret.zip/", destination="out")["code"] == "not_found"
    assert narrow.refused("copy_file", source="open.zip/", destination="other")["code"] == "forbidden"
    narrow.call("copy_file", source="open.zip/", destination="out")
    assert (agent.root / "out/a.txt").read_text() == "open.zip"


@pytest.mark.settings(max_workspace_bytes=100_000)
def test_what_would_not_fit_the_quota_is_not_unpacked_at_all(agent):
    agent.raw("PUT", "a.zip", content=archive({"a.txt": "a", "b.txt": "b" * 200_000}))
    assert agent.refused("copy_file", source="a.zip/", destination="out")["code"] == "quota_exceeded"


def test_a_message_that_is_attached_in_outlook_is_a_mail_with_parts(jail, put):
    inner = outlook(
        {0x0037: "Lease", 0x1000: "Signed"}, attachments=[{0x3707: "t.pdf", 0x3701: TERMS}], header=24
    )
    put("a.msg", compound_file(outlook({0x0037: "Fw: Lease", 0x1000: "See"}, attachments=[{0x3701: inner}])))
    assert paths(jail, "a.msg") == ["a.msg/Lease.eml"]
    assert whole_text(jail, "a.msg/Lease.eml").startswith("Subject: Lease\n\nSigned\n")
    assert whole_text(jail, "a.msg/Lease.eml/t.pdf").startswith("Rent is 900")


def test_a_binary_attachment_of_a_forwarded_mail_keeps_its_line_ends(agent):
    content = b"\0a\rb\nc\r\nd\r"
    inner = (
        b"Content-Type: multipart/mixed; boundary=c\r\n\r\n--c\r\nContent-Type: application/x-any; name=b.bin\r\n"
        b"Content-Transfer-Encoding: binary\r\n\r\n" + content + b"\r\n--c--\r\n"
    )
    head = b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: message/rfc822; name=x.eml\n\n"
    agent.raw("PUT", "m.eml", content=head + inner + b"\n--b--\n")
    assert agent.raw("GET", "m.eml/x.eml").content == inner
    assert agent.raw("GET", "m.eml/x.eml/b.bin").content == content


def test_of_a_path_that_is_too_deep_or_too_long_the_end_is_kept(jail, put):
    long = "x" * 200 + "/"
    put("a.zip", archive({"d/" * 90 + "a.txt": "deep", long * 90 + "a.txt": "long"}))
    assert whole_text(jail, f"a.zip/{'d/' * 32}a.txt") == "deep"
    assert whole_text(jail, f"a.zip/{long * 3}a.txt") == "long"
