"""Random tool sequences against a dictionary that does the same in the plainest way."""

import collections
import random

import pytest

from tests.support.api import snapshot


class Refused(Exception):
    pass


def refuse_if(condition, code):
    if condition:
        raise Refused(code)


class Model:
    def __init__(self):
        self.tree = {"Notes": None}  # a file's text, or None for a folder

    def is_file(self, path):
        return self.tree.get(path) is not None

    def below(self, path):
        return sorted(other for other in self.tree if other.startswith(path + "/"))

    def parents(self, path):
        parents = [path[:at] for at, letter in enumerate(path) if letter == "/"]
        refuse_if(any(map(self.is_file, parents)), "not_a_directory")
        return dict.fromkeys(parents)

    def existing(self, path):
        self.parents(path)
        refuse_if(path not in self.tree, "not_found")

    def read_file(self, path):
        self.existing(path)
        refuse_if(not self.is_file(path), "is_directory")
        return {"content": self.tree[path]}

    def write_file(self, path, content, mode):
        parents = self.parents(path)
        refuse_if(path in self.tree and not self.is_file(path), "is_directory")
        refuse_if(path in self.tree and mode == "create", "already_exists")
        created, start = path not in self.tree, self.tree.get(path, "") if mode == "append" else ""
        self.tree |= {**parents, path: start + content}
        return {"created": created, "size": len(self.tree[path].encode())}

    def edit_file(self, path, old_text, new_text, replace_all):
        count = self.read_file(path)["content"].count(old_text)
        refuse_if(not count, "no_match")
        refuse_if(count > 1 and not replace_all, "ambiguous_match")
        self.tree[path] = self.tree[path].replace(old_text, new_text)
        return {"replacements": count}

    def create_directory(self, path):
        parents, created = self.parents(path), path not in self.tree
        refuse_if(self.is_file(path), "already_exists")
        self.tree |= {**parents, path: None}
        return {"created": created}

    def delete_file(self, path, recursive):
        self.existing(path)
        refuse_if(self.below(path) and not recursive, "directory_not_empty")
        for gone in [path, *self.below(path)]:
            del self.tree[gone]
        return {"path": path}

    def copy_file(self, source, destination, overwrite):
        self.parents(source)
        parents, taken = self.parents(destination), destination in self.tree
        self.existing(source)
        refuse_if(taken and not overwrite, "already_exists")
        refuse_if(f"{destination}/".startswith(f"{source}/"), "invalid_argument")
        refuse_if(taken and self.is_file(source) and not self.is_file(destination), "is_directory")
        refuse_if(self.below(destination), "directory_not_empty")
        refuse_if(self.is_file(destination) and not self.is_file(source), "not_a_directory")
        self.tree |= parents | {
            destination + old[len(source) :]: self.tree[old] for old in [source, *self.below(source)]
        }
        return {"source": source, "destination": destination}

    def move_file(self, source, destination, overwrite):
        result = self.copy_file(source, destination, overwrite)
        self.delete_file(source, recursive=True)
        return result

    def list_files(self, recursive):
        return {"entries": [(path,) for path in sorted(self.tree) if recursive or "/" not in path]}

    def search_files(self, pattern, limit):
        texts = sorted((path, text) for path, text in self.tree.items() if text)
        lines = [
            (path, number, line) for path, text in texts for number, line in enumerate(text.split("\n"), 1)
        ]
        return {"matches": [line for line in lines if pattern in line[2]]}


def random_call(chance):
    def path():
        return "/".join(chance.choices(["a", "b", "a.b", "é"], k=chance.choice([1, 1, 2, 2, 3])))

    def word():
        return chance.choice(["red", "grün", "blue"])

    flag, text = (
        chance.random() < 0.5,
        "".join(word() + chance.choice(" \n") for _ in range(chance.randint(0, 3))),
    )
    return chance.choice(
        [
            *[
                (
                    "write_file",
                    {
                        "path": path(),
                        "content": text,
                        "mode": chance.choice(["overwrite", "create", "append"]),
                    },
                )
            ]
            * 3,
            ("read_file", {"path": path()}),
            ("edit_file", {"path": path(), "old_text": word(), "new_text": text, "replace_all": flag}),
            ("create_directory", {"path": path()}),
            *[("delete_file", {"path": path(), "recursive": flag})] * 2,
            ("copy_file", {"source": path(), "destination": path(), "overwrite": flag}),
            ("move_file", {"source": path(), "destination": path(), "overwrite": flag}),
            ("list_files", {"recursive": flag}),
            ("search_files", {"pattern": word(), "limit": 10_000}),
        ]
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_random_calls_agree_with_the_model(agent, seed):
    chance, model, outcomes = random.Random(seed), Model(), collections.Counter()
    for _ in range(400):
        tool, arguments = random_call(chance)
        try:
            expected = getattr(model, tool)(**arguments)
        except Refused as refusal:
            expected = {"code": str(refusal)}
        actual = agent.post(tool, **arguments).json()
        actual["entries"] = [(entry["path"],) for entry in actual.get("entries", [])]
        actual["matches"] = [
            (match["path"], match["line"], match["text"]) for match in actual.get("matches", [])
        ]
        assert {key: actual.get(key) for key in expected} == expected, (tool, arguments)
        assert snapshot(agent.root) == {
            path: text if text is None else text.encode() for path, text in model.tree.items()
        }
        outcomes[expected.get("code", tool)] += 1
    assert len(outcomes) >= 13
