"""Reviewing: a session's work, a script, a version whose name is taken, a comparison, and the editor's questions."""

LEASE = "1. Term\nThe lease runs for five years.\n2. Rent\nRent is 900 a month, due in advance.\n3. Notice\n"
REPLY = "1. Term\nThe lease runs for five years.\n2. Pets\n3. Rent\nRent is 950 a month, due in arrears.\n4. Notice\n"
SCRIPT = "for name in ('lease', 'reply'):\n    open(f'index-{name}.txt', 'w').write(f'See {name}.txt')\n"


def tour(page, admin, folder):
    def press(name, role="button"):
        page.get_by_role(role, name=name).first.press("Enter")
        page.wait_for_load_state()

    def follow(name, role="link"):
        with page.expect_navigation():
            press(name, role)

    case = admin.case("Mill Lane lease")
    base = f"/cases/{case['id']}"
    research, tidying = (admin.session(case_id=case["id"], name=name) for name in ("Research", "Tidying"))
    admin.ok("POST", f"{research.workspace}/checkpoints", {"name": "At the start"})
    research.write("lease.txt", LEASE)
    research.write("reply.txt", LEASE)
    version = research.write("memo.txt", "The notice was late.\n")["version"]
    research.call("run_script", code=SCRIPT)
    tidying.write("reply.txt", REPLY)
    tidying.call("delete_file", path="memo.txt")
    tidying.write("memo.txt", "Ring the client.\n")

    page.goto(f"/sessions/{research.id}/work")
    page.locator(".since summary").press("Enter")
    yield "work"
    follow("Take back all")
    yield "take-back-the-rest"
    page.goto(f"{base}/history")
    follow("a script")
    yield "script"
    page.goto(f"{base}/version?path=memo.txt&version={version}")
    yield "name-taken"
    page.goto(f"{base}/compare?path=reply.txt")
    yield "compare-with"
    with page.expect_navigation():
        page.get_by_role("link", name="lease.txt", exact=True).press("Enter")
    follow("Swap them")
    yield "compare"

    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{base}/edit?path=lease.txt")
    box = page.get_by_role("textbox", name="Text of")
    box.fill(LEASE.replace("900", "920"))
    tidying.write("lease.txt", LEASE.replace("900", "980").replace("five", "six"))
    follow("Save", "button")
    yield "clash"
    page.reload()  # the draft comes back, and still needs the box to be ticked
    page.get_by_text("text that you had not saved").wait_for()
    follow("Save", "button")
    page.get_by_label("I have read their changes").check()
    follow("Save", "button")
    assert research.read("lease.txt") == LEASE.replace("900", "920").replace("five", "six")

    research.raw("PUT", "lettera.txt", content="Il contratto è già firmato.\n".encode("cp1252"))
    page.goto(f"{base}/edit?path=lettera.txt&encoding=windows-1251")
    box.fill(box.input_value() + "漢")
    follow("Save", "button")
    page.get_by_text("No, some letters are wrong").press("Enter")
    yield "encoding"
    follow("Read as Western (windows-1252)", "button")
    follow("Save", "button")
    follow("Save as UTF-8", "button")
    assert research.read("lettera.txt") == "Il contratto è già firmato.\n漢"
