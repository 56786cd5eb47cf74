"""Naming a workspace's references, in the listing of its root and in a search that did not look in them."""

from carrel.errors import quoted
from carrel.jail import Jail
from carrel.results.files import ListResult
from carrel.results.search import PassagesResult, SearchResult

TO_READ = "Read-only references to other workspaces: {names}. Start a path with one, or give it as `path`."
NOT_SEARCHED = "The references were not searched: {names}. Give one as `path` to search it."


def describe_references(jail: Jail, sentence: str) -> str:
    """The sentence, with the references' names in it. It is empty if there are none."""
    return _describe(jail.references.names(), sentence) if jail.references else ""


def name_references(jail: Jail, result: ListResult | SearchResult | PassagesResult, sentence: str) -> None:
    """Add the references, if there are any, to a result that is about the whole workspace."""
    names = jail.references.names() if jail.references else {}
    if names:
        result["references"] = [f"{name}:" for name, is_available in names.items() if is_available]
        result["hint"] = f"{result.get('hint', '')} {_describe(names, sentence)}".lstrip()


def _describe(names: dict[str, bool], sentence: str) -> str:
    available = [quoted(f"{name}:") for name, is_available in names.items() if is_available]
    ended = [quoted(f"{name}:") for name, is_available in names.items() if not is_available]
    sentences = []
    if available:
        sentences.append(sentence.format(names=", ".join(available)))
    if ended:
        sentences.append(
            f"These references have ended or lost their folder, and cannot be read: {', '.join(ended)}."
        )
    return " ".join(sentences)
