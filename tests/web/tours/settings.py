"""References, copies of cases, imports, limits and holds, and the accounts' screens."""


def tour(page, admin, folder):
    def press(name, role="button"):
        page.get_by_role(role, name=name).first.click()
        page.wait_for_load_state()

    firm = admin.session(case_id=admin.case("Firm precedents", case_number="P-1")["id"])
    case = admin.case("Quay Street lease", case_number="2025-CV-014")
    for name in ("leases", "letters"):
        firm.write(f"{name}/model.md", "A model")
        lent = {"workspace_id": firm.session["workspace_id"], "path": name}
        admin.ok("PUT", f"/v1/workspaces/{case['workspace_id']}/references/{name}", lent)
    firm.call("move_file", source="letters", destination="old letters")
    page.goto(f"/cases/{case['id']}/settings")
    yield "case"
    press("References", "link")
    yield "references"
    press("Add a reference", "link")
    yield "reference-source"
    press("Firm precedents", "link")
    yield "reference-new"
    admin.ok("DELETE", f"/v1/cases/{firm.session['case_id']}")
    page.goto(f"/cases/{case['id']}/settings")
    press("Start a case")
    page.get_by_label("Name of the new case").fill("Mill Lane lease")
    press("Create case")
    yield "copied"
    page.goto(f"/cases/{case['id']}/settings")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the export").press("Enter")
    download.value.save_as(folder / "case.tar")
    page.goto("/import")
    page.get_by_label("The export").set_input_files(folder / "case.tar")
    page.get_by_role("button", name="Import").press("Enter")
    page.get_by_role("link", name="Open it").wait_for()
    yield "import"
    page.goto("/")
    yield "cases"
    page.goto(f"/limit?of={case['workspace_id']}")
    press("Place a hold")
    yield "limits"
    page.goto("/limits")
    yield "limits-finder"
    page.goto("/account")
    press("New token")
    press("Make the token")
    yield "account"
    page.goto("/user?name=member")
    press("Remove user")
    yield "remove-user"
    page.goto("/trash")
    press("Erase")
    page.context.clear_cookies()
    press("Erase for good")
    yield "held"
