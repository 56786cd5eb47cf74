import random

import pytest

from carrel.text.diffs import Comparison
from carrel.text.three_way_merge import merge
from tests.support.git import git, merge_file
from tests.support.history import numbered


def changed(diff):
    return [line for line in diff.splitlines()[2:] if line[0] in "+-"]


def edited(chance, lines, pool):
    lines = list(lines)
    for _ in range(chance.randint(1, 2)):
        at = chance.randrange(len(lines) + 1)
        lines[at : at + chance.randrange(3)] = chance.choices(pool, k=chance.randrange(3))
    return lines


@pytest.mark.parametrize("count", [2000, 100_000])
def test_a_long_files_diff_holds_only_the_lines_that_changed(count):
    old = numbered(count)
    new = "line 7\nfirst\n" + old.replace(f"line {count - 5}\n", "last\n")
    diff, cut = Comparison.of(old, new).unified("a", 20_000)
    assert (changed(diff), cut) == (["+line 7", "+first", f"-line {count - 5}", "+last"], False)


def test_a_change_at_the_end_of_a_long_line_is_shown():
    diff, cut = Comparison.of("x" * 2200 + " old\n", "x" * 2200 + " new\n").unified("a", 20_000)
    assert ([line[-5:] for line in changed(diff)], cut) == (["x old", "x new"], True)


def test_git_applies_every_diff(tmp_path):
    chance, pool = random.Random(1), [f"{letter}\n" for letter in "abcdef"]
    for _ in range(60):
        old = chance.choices(pool, k=chance.randrange(1, 40))
        new = "".join(edited(chance, old, pool))
        (tmp_path / "f").write_text("".join(old))
        (tmp_path / "patch").write_text(diff := Comparison.of("".join(old), new).unified("f", 20_000)[0])
        assert not diff or git(tmp_path, "apply", "patch").returncode == 0, diff
        assert (tmp_path / "f").read_text() == new


def test_a_merge_is_the_one_that_git_makes():
    chance, clean = random.Random(2), 0
    for _ in range(300):
        fresh = (b"line %d\n" % number for number in range(1000))
        base = [b"\n" if chance.random() < 0.25 else next(fresh) for _ in range(chance.randrange(20))]
        pool = [b"\n", *(next(fresh) for _ in range(6))]
        texts = [b"".join(lines) for lines in (base, edited(chance, base, pool), edited(chance, base, pool))]
        assert merge(*texts) == merge_file(*texts), texts
        clean += merge(*texts) is not None
    assert 100 < clean < 250
