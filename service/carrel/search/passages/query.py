"""What is looked for. A query is only ever words: it has no syntax."""

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from carrel.errors import bad_argument
from carrel.search.passages.languages import STOP_WORDS, language_of
from carrel.search.passages.words import Terms, fold, runs_of, words_of

MOST_CHARS = 4000

_STEM_CHARS = 5
_HINT = "Give a question, or words that the passage would hold. search_files finds exact text and signs."


class Query(NamedTuple):
    text: str
    words: list[str]
    """Without its stop words, and each once."""
    joined: list[str]
    """Neighbours as one word, which is how a file's name often has them."""
    pairs: set[str]
    """Neighbours as a folded text would have them, but for the second one's ending."""

    def terms(self, languages: Collection[str], *, in_name: bool = False) -> list[tuple[int, ...]]:
        """For each word, its term in each language. Words with one stem count once."""
        stemmers = [Terms(language, in_name=in_name) for language in languages]
        words = self.words + self.joined if in_name else self.words
        return list(dict.fromkeys(tuple(each.of_word(word) for each in stemmers) for word in words))


def parse_query(text: str) -> Query:
    if len(text) > MOST_CHARS:
        raise bad_argument(
            "query", f"has {len(text)} characters; the limit is {MOST_CHARS}.", "Ask one question."
        )
    runs = [(run, words) for run in map(bytes.decode, runs_of(text)) if (words := words_of(run))]
    if not runs:
        raise bad_argument("query", "has no words.", _HINT)
    every = [word for _, words in runs for word in words]
    stop_words = STOP_WORDS[language_of(every)]
    has_case = not text.isupper() or len(runs) == 1
    telling = [
        word
        for place, (run, words) in enumerate(runs)
        for word in words
        if word not in stop_words or (has_case and _is_label(run, place))
    ]
    if not telling:
        raise bad_argument("query", "has only stop words, which nearly every passage holds.", _HINT)
    firsts = [words[0] for _, words in runs]
    joined = ["".join(firsts[at : at + count]) for count in (2, 3) for at in range(len(firsts) - count + 1)]
    neighbours = (pair for pair in pairwise(fold(text).split()) if set(pair).issubset(telling))
    pairs = {f" {first} {f'{second} '[:_STEM_CHARS]}" for first, second in neighbours}
    return Query(text, list(dict.fromkeys(telling)), joined, pairs)


def _is_label(run: str, place: int) -> bool:
    """Such as IT, US, WHO, and the A of Exhibit A."""
    return run.isupper() and (len(run) > 1 or place > 0) and run not in ("I", "AND", "OR", "NOT", "THE")
