"""The states of the screens that pack and unpack Cursor's chats."""

from playwright.sync_api import expect

from tests.cursor.packs.machines import Machine


def tour(page, admin, folder):
    laptop = Machine(folder / "laptop", path="/Users/dev/projects/app")
    laptop.app.chat("Speed up the search")
    laptop.say(laptop.app.chat("Add paging"), "And for the history?")
    laptop.space("/Users/dev/projects/site").chat("Mend the footer")
    laptop.say(laptop.app.chat("Plan the release"), "See ~/.cursor/plans/release_1a2b3c4d.plan.md")
    laptop.pack()

    def press(name):
        page.get_by_role("button", name=name).click()

    page.goto("/cursor/chats")
    page.get_by_label("Fix the import").check()
    with page.expect_download():
        press("Download a pack")
    yield "chats"
    page.goto("/cursor/unpack")
    page.get_by_label("The pack").set_input_files(laptop.db.path)
    press("Continue")
    expect(page.get_by_role("alert")).to_contain_text("not a Carrel pack")
    yield "refused"
    page.get_by_label("The pack").set_input_files(laptop.file)
    press("Continue")
    page.get_by_label("3 chats from").select_option(label="/projects/new-app")
    yield "folders"
    press("Preview")
    expect(page.get_by_role("heading", name="Preview")).to_be_visible()
    yield "preview"
    press("Unpack 3 chats")
    expect(page.get_by_text("3 chats unpacked")).to_be_visible()
    yield "unpacked"
    page.goto("/cursor")
    yield "workspaces"
    page.goto("/cursor/chats")
    page.get_by_label("Plan the release").check()
    press("Download a pack")
    expect(page.get_by_role("heading", name="What the pack leaves out")).to_be_visible()
    yield "left-out"
    with page.expect_download():
        press("Download the pack")
    page.goto("/cursor")
    page.get_by_role("button", name="Unpack of 3 chats").click()
    expect(page.get_by_role("heading", name="Undone")).to_be_visible()
