"""A form names a path and is sent later. By then the file may have moved, and its name may be another's."""

from tests.web.visitor import field, form_of, link, text_box, words

TEXT = "one\ntwo\nthree\nfour\n"
MINE = "mine\ntwo\nthree\nfour\n"
OTHER = "one\ntwo\nthree\nanother file\n"


def open_editor(me, case, path):
    case.agent.write(path, TEXT)
    return me.get(f"{case.url}/edit", path=path)


def save(me, page, **fields):
    sent = {name: field(page, name) for name in ("version", "seen", "as_of")}
    return me.post(str(page.url), "save", **{**sent, "text": MINE, **fields})


def move(case, source, destination):
    case.agent.call("move_file", source=source, destination=destination)


def test_the_editor_follows_its_file_and_leaves_the_one_that_took_the_name(me, case):
    for path, source, destination, now in [
        ("a.txt", "a.txt", "b.txt", "b.txt"),
        ("d/e/a.txt", "d", "f", "f/e/a.txt"),
    ]:
        opened = open_editor(me, case, path)
        move(case, source, destination)
        case.agent.write(path, OTHER)
        move(case, path, f"{path}.old")
        case.agent.write(path, OTHER)
        case.agent.write(now, TEXT + "five\n")
        assert f"is now {now}" in words(save(me, opened))
        assert [case.agent.read(each) for each in (now, path, f"{path}.old")] == [
            MINE + "five\n",
            OTHER,
            OTHER,
        ]


def test_a_clash_is_with_the_moved_file_which_may_move_again(me, case):
    opened = open_editor(me, case, "a.txt")
    move(case, "a.txt", "b.txt")
    case.agent.write("a.txt", OTHER)
    case.agent.write("b.txt", TEXT.replace("one", "theirs"))
    clash = save(me, opened)
    assert (clash.status_code, "− theirs" in words(clash), text_box(clash)) == (409, True, MINE)
    move(case, "b.txt", "c.txt")
    save(me, clash, over=field(clash, "over"))
    assert (case.agent.read("c.txt"), case.agent.read("a.txt")) == (MINE, OTHER)


def test_the_editor_follows_its_file_through_a_roll_back(me, case):
    case.agent.write("a.txt", TEXT)
    me.does(f"{case.url}/checkpoints", "create")
    move(case, "a.txt", "b.txt")
    opened = me.get(f"{case.url}/edit", path="b.txt")
    question = me.get(link(me.get(f"{case.url}/checkpoints"), "/checkpoint"))
    me.does(str(question.url), "restore", **form_of(question, "restore"))
    save(me, opened)
    assert (case.agent.read("a.txt"), (case.root / "b.txt").exists()) == (MINE, False)


def test_nothing_is_merged_with_a_file_that_took_a_deleted_ones_name(me, case):
    opened = open_editor(me, case, "a.txt")
    case.agent.call("delete_file", path="a.txt")
    case.agent.write("a.txt", OTHER)
    refused = save(me, save(me, opened))
    assert "another has its name now" in words(refused)
    assert (text_box(refused), case.agent.read("a.txt")) == (MINE, OTHER)
    save(me, refused, over=field(refused, "over"))
    assert case.agent.read("a.txt") == MINE


def test_no_dialog_acts_on_what_has_taken_the_name(me, case):
    case.agent.write("d/a.txt", TEXT)
    of_file = me.get(case.url, path="d/a.txt")
    of_folder = me.get(case.url, path="d")
    move(case, "d", "e")
    case.agent.write("d/a.txt", OTHER)
    for page, action, fields in [
        (of_file, "delete", {}),
        (of_file, "rename", {"name": "b.txt"}),
        (of_folder, "delete", {}),
        (of_folder, "delete-picked", {"picked": "d/a.txt"}),
        (of_folder, "move", {"picked": "d/a.txt", "folder": "."}),
    ]:
        refused = me.post(str(page.url), action, **form_of(page, action) | fields)
        assert (refused.status_code, "something else has its name" in words(refused)) == (409, True)
        assert case.agent.read("d/a.txt") == OTHER
    shown = me.get(case.url, path="d/a.txt")
    case.agent.write("d/a.txt", "only edited")
    me.does(str(shown.url), "delete", **form_of(shown, "delete"))
    assert not (case.root / "d/a.txt").exists()
