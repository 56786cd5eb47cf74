"""Random scripts under a narrow token, while links are planted and swapped."""

import os
import random
import shutil

import pytest

from carrel.scripts.budget import Budget
from tests.support.api import snapshot

SECRETS = ("zqword", "zqname")
PATHS = [
    *("drafts/a.txt", "drafts/b.txt", "drafts/sub", "drafts/sub/c.txt", "drafts/new/d.txt", "drafts"),
    *(
        "drafts/link",
        "drafts/link/a.txt",
        "shown/a.txt",
        "shown",
        "vault",
        "vault/a.txt",
        ".",
        "../out/a.txt",
    ),
    *("firm:", "firm:a.txt", "firm:a.txt", "firm:link", "firm:link/a.txt", "firm:../a.txt", "all:a.txt"),
]
STEPS = [
    "print(open({a}).read())",
    "print(read_text({a}), Path({b}).read_bytes())",
    "print(read_file({a}), read_table({b}))",
    "print(list(os.walk({a})), list(Path({b}).rglob('*')))",
    "print(Path({a}).exists(), Path({a}).resolve(), Path({b}).stat().st_size)",
    "print(list_files({a}, recursive=True))",
    "print(search_files('.', {a}))",
    "print(compare_files({a}, {b}), file_history({a}))",
    "open({a}, 'w').write('new')",
    "open({a}, 'a').write('more')",
    "Path({a}).write_bytes(b'raw')",
    "Path({a}).mkdir()",
    "os.rename({a}, {b})",
    "os.remove({a})",
    "copy_file({a}, {b}, overwrite=True)",
    "delete_file({a}, recursive=True)",
    "edit_file({a}, 'plain', 'other')",
]


def random_script(chance):
    lines = ["import os", "from pathlib import Path"]
    for _ in range(chance.randint(1, 8)):
        own = PATHS[:5] if chance.random() < 0.4 else PATHS
        step = chance.choice(STEPS).format(a=repr(chance.choice(own)), b=repr(chance.choice(own)))
        lines.append(f"try:\n    {step}\nexcept Exception as error:\n    print(error)")
    if chance.random() < 0.25:
        lines.append("1 / 0")
    return "\n".join(lines)


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@pytest.mark.parametrize("seed", range(2))
def test_a_script_stays_within_its_scope_and_a_failed_one_leaves_no_trace(agent, tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    root = agent.root
    outside = tmp_path / "out"
    firm = agent.api.session()
    for folder in (outside, root / "vault", firm.root):
        folder.mkdir(exist_ok=True)
        (folder / "a.txt").write_text("plain zqword")
        (folder / "zqname.txt").write_text("zqword")
    agent.write("shown/a.txt", "plain")
    agent.write("drafts/a.txt", "plain")
    firm.write("zqname/a.txt", "plain")
    (firm.root / "zqname/link").symlink_to("..")
    for name, path in {"firm": "zqname", "all": "."}.items():
        body = {"workspace_id": firm.session["workspace_id"], "path": path}
        agent.api.ok("PUT", f"{agent.workspace}/references/{name}", body)
    narrow = agent.with_token(read=["shown", "firm:"], write=["drafts"])
    targets = [
        outside,
        outside / "a.txt",
        root / "vault",
        root / "vault/a.txt",
        root / "shown",
        "../shown/a.txt",
    ]
    planted = set()

    def plant():
        name = chance.choice(["drafts/link", "drafts/sub", "drafts/b.txt"])
        if (root / "drafts").is_dir():
            remove(root / name)
            os.symlink(chance.choice(targets), root / name)
            planted.add(name)

    def pace_and_swap(budget):  # before and after each of the script's calls
        if chance.random() < 0.04:
            plant()

    def files_except(*tops):
        found = snapshot(root) | {f"outside/{path}": data for path, data in snapshot(outside).items()}
        found |= {f"lent/{path}": data for path, data in snapshot(firm.root).items()}
        return {
            path: data
            for path, data in found.items()
            if not f"{path}/".startswith(tuple(f"{t}/" for t in tops))
        }

    monkeypatch.setattr(Budget, "pace", pace_and_swap)
    protected = files_except("drafts")
    outcomes = set()
    for _ in range(50):
        remove(root / "drafts")
        (root / "drafts/sub").mkdir(parents=True)
        (root / "drafts/a.txt").write_text("plain")
        (root / "drafts/sub/c.txt").write_text("plain")
        plant()
        planted.clear()
        before = files_except()
        code = random_script(chance)
        answer = narrow.post("run_script", code=code)
        assert answer.status_code < 500, (code, answer.text)
        assert not any(secret in answer.text for secret in (*SECRETS, str(tmp_path))), (code, answer.text)
        after = files_except(*planted)
        assert files_except("drafts") == protected, code
        assert not any(
            b"zqword" in data for path, data in after.items() if path not in protected and type(data) is bytes
        )
        if answer.is_error:
            kept = {
                path: data
                for path, data in before.items()
                if not any(path.startswith(top) for top in planted)
            }
            assert after == kept, code
        outcomes.add("failed" if answer.is_error else bool(answer.json()["changes"]))
    assert outcomes == {"failed", True, False}
