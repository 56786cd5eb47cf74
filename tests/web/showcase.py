"""An installation with something on every screen, and a tour of them all."""

import io
import struct
import zlib

from reportlab.pdfgen.canvas import Canvas

from tests.cursor.stores import Cursor

TIMELINE = """# Timeline of the lease

The landlord gave notice **eleven days late**. The lease asks for ninety days ([clause 14](../documents/lease.pdf)).

| date | event | source |
|---|---|--:|
| 2021-04-01 | The lease begins | p. 1 |
| 2024-01-12 | Notice to quit is posted | p. 2 |
| 2024-03-31 | The date that the notice names | p. 2 |

## Still to check

- [x] Whether notice by post counts from sending or from receipt
- [ ] Whether the rent paid in April was accepted

> Notice shall be given in writing, not less than ninety days before the end of the term.
"""
NOTES = {
    "timeline": ("Dates of the lease and the notice, each with its source", TIMELINE),
    "deposit": ("The deposit was never placed in a protected account", "See the ledger.\n"),
    "open-questions": ("What to ask the client before the hearing", "- Was the notice signed?\n"),
}


def png(width=480, height=240):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + bytes((40, 90 + 100 * y // height, 120)) * width for y in range(height))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def pdf(line):
    canvas = Canvas(buffer := io.BytesIO())
    canvas.drawString(72, 760, line)
    canvas.save()
    return buffer.getvalue()


def cursor_store(folder):
    store = Cursor(folder, "D")
    source, target = store.space("/projects/app"), store.space("/projects/new-app")
    return store, source, target, [source.chat(name) for name in ("Fix the import", "Add paging")]


def fill(admin):
    """`admin` is an Api. There must be a user `member`. Returns the case, a session in it and a lone one."""
    admin.case("Warehouse fire claim", case_number="2023-CV-418")
    case = admin.case("Harbour Street lease", case_number="2024-CV-001")
    admin.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    research = admin.session(case_id=case["id"], name="Research", model="example-model")
    drafting = admin.session(case_id=case["id"], name="Drafting")
    uploads = {
        "lease.pdf": pdf("Notice shall be given in writing."),
        "front door.png": png(),
        "ledger.csv": b"date,item,amount\r\n2021-04-01,deposit,2400\r\n2024-01-12,notice fee,35\r\n",
        "recording.bin": bytes(300),
    }
    for name, content in uploads.items():
        research.raw("PUT", f"documents/{name}", content=content)
    research.write("Notes/timeline.md", TIMELINE.replace("eleven", "nine"), description=NOTES["timeline"][0])
    admin.ok("POST", f"{research.workspace}/checkpoints", {"name": "Before the redraft"})
    drafting.write("drafts/outline.md", "# Outline\n")
    drafting.write("drafts/old.md", "# An earlier try\n")
    drafting.call("move_file", source="drafts/outline.md", destination="drafts/defence.md")
    drafting.call("delete_file", path="drafts/old.md")
    for name, (description, body) in reversed(NOTES.items()):
        research.write(f"Notes/{name}.md", body, description=description)
    letters = [
        {"action": "write", "path": f"drafts/letter-{n}.txt", "content": f"Letter {n}\n"} for n in range(4)
    ]
    drafting.call("change_files", changes=letters)
    drafting.write(
        "Notes/open-questions.md", "- Who signed the notice?\n", description=NOTES["open-questions"][0]
    )
    research.with_token(name="Office laptop", write=["Notes", "research"])
    admin.ok("DELETE", f"/v1/cases/{admin.case('Boundary dispute')['id']}")
    call = {"type": "tool_use", "name": "search_files", "input": {"pattern": "notice"}}
    for role, content in [
        ("user", "Was the notice to quit given in time?"),
        ("assistant", [{"type": "text", "text": "I will look in the lease."}, call]),
        ("assistant", "No. It was **eleven days late**. The dates are in [the timeline](Notes/timeline.md)."),
    ]:
        admin.ok("POST", f"{research.url}/messages", {"role": role, "content": content})
    return case, research, admin.session(name="Translate a letter")


def tour(page, case, session, lone):
    """Brings each screen up in turn, and yields its name. The page is an admin's, and ends signed out."""
    base, chat = f"/cases/{case['id']}", f"/sessions/{session.id}"

    def press(name, role="button"):
        page.get_by_role(role, name=name).first.click()
        page.wait_for_load_state()

    addresses = {
        "cases": "/",
        "no-such-case": "/?q=nothing",
        "lone-sessions": "/sessions",
        "lone-session": f"/sessions/{lone.id}",
        "no-messages": f"/sessions/{lone.id}/messages",
        "case": base,
        "folder": f"{base}?path=documents",
        "empty-folder": f"{base}?path=final",
        "note": f"{base}?path=Notes/timeline.md",
        "text": f"{base}?path=documents/ledger.csv&line=2",
        "image": f"{base}?path=documents/front%20door.png",
        "pdf": f"{base}?path=documents/lease.pdf",
        "binary": f"{base}?path=documents/recording.bin",
        "missing": f"{base}?path=drafts/old.md",
        "search": f"{base}/search?q=notice",
        "sessions": f"{base}/sessions",
        "messages": f"{chat}/messages",
        "session-settings": f"{chat}/settings",
        "settings": f"{base}/settings",
        "account": "/account",
        "users": "/users",
        "user": "/user?name=member",
        "not-found": "/cases/unknown",
        "mistyped": "/case",
        "trash": "/trash",
        "work": f"{chat}/work",
        "take-back-all": f"{base}/take-back?session={session.id}",
        "history": f"{base}/history",
    }
    for name, address in addresses.items():
        page.goto(address)
        yield name
    press("4 changes in drafts/", "link")
    yield "entry"
    page.goto(f"{base}/history?path=Notes/timeline.md")
    yield "versions"
    press("View", "link")
    yield "version"
    page.goto(f"{base}/history")
    press("Notes/timeline.md", "link")
    yield "change"
    press("Take back", "link")
    yield "take-back"
    page.goto(f"{base}/settings")
    press("Remove")
    yield "remove-member"
    page.goto(f"{base}/checkpoints")
    yield "checkpoints"
    press("Before the redraft", "link")
    yield "checkpoint"
    press("Fork from here")
    yield "fork"
    page.goto(f"{chat}/connect")
    yield "connect"
    press("Make a token")
    yield "token"
    page.goto(base)
    page.get_by_label("More actions").click()
    yield "menu"
    page.locator("#picker").set_input_files({"name": "README.md", "mimeType": "text/plain", "buffer": b"new"})
    page.get_by_role("button", name="Replace").first.wait_for()
    press("New folder")
    page.get_by_role("textbox", name="Name").fill("drafts")
    yield "upload-and-dialog"
    press("Create folder")
    yield "refused-form"
    page.goto("/cursor")
    yield "cursor"
    press("/projects/app", "link")
    yield "cursor-chats"
    press("Add paging", "link")
    yield "cursor-chat"
    page.go_back()
    page.get_by_label("Tick all").check()
    page.get_by_label("To the workspace").select_option(index=1)
    press("Preview")
    yield "cursor-preview"
    page.goto(f"{base}/edit?path=Notes/deposit.md")
    yield "editor"
    page.get_by_role("textbox", name="Text of").fill("See the ledger and the receipt.\n")
    session.write("Notes/deposit.md", "It is in the ledger.\n", description="Where the deposit went")
    press("Save")
    page.get_by_label("I have read their changes").check()
    yield "conflict"
    page.context.clear_cookies()
    press("Save")
    page.get_by_role("heading", name="Sign in to go on").wait_for()
    yield "held"
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/sign-in")
    yield "sign-in"
