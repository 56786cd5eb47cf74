"""The languages whose words are stemmed, and their stop words, by which a text's language is also told."""

import math
import re
from collections import Counter
from collections.abc import Iterable

_STOP_WORD_LISTS = {  # by Snowball's names, and spelled as `spellings.fold` leaves them
    "english": """a about above after again against all also am an and any are as at be because been before being
        between both but by can could did do does doing done during each for from had has have having he her here
        hers him his how i if in into is it its itself me more most must my no nor not of on once only or other our
        ours out over own please s same shall she should so some such t than that the their theirs them then there
        these they this those through to too until up us very was we were what when where whether which while who
        whom whose why with would you your yours""",
    "german": """aber als am an auch auf aus bei bis das dass dem den der des die diese dieser durch ein eine einem
        einen einer eines er es fur gibt haben hat hatte ich ihr im in ist kann mit nach nicht noch oder sein sich
        sie sind uber um und viele vom von vor wann war waren warum was welche welchem welchen welcher welches wem
        wen wer werden wie wir wird wo wurde wurden zu zum zur""",
    "french": """a au aux avec ce ces cette combien comment d dans de des du elle en est et etait ete il ils je l la
        le les leur mais ne nous on ont ou par pas pour pourquoi qu quand que quel quelle quelles quels qui quoi sa
        se ses son sont sur un une vous y""",
    "spanish": """a al como con cual cuales cuando cuantos de del donde el en es esta este fue ha la las le lo los
        mas no o para pero por que quien se sin sobre son su sus un una y""",
    "italian": """a al alla che chi come con cosa da dal dei del della delle di dove e gli ha i il in l la le nel
        nella non per perche piu quale quali quando quanto si sono su un una""",
    "portuguese": """a ao as com como da das de do dos e em foi mais na nao nas no nos o onde os ou para pela pelo
        por qual quais quando que quem sao se seu sua um uma""",
    "dutch": """aan als bij dat de deze die dit door een en er heeft het hoe ik in is met naar niet of om ook op te
        uit van voor waar waarom wanneer was wat welke werd wie wordt zijn""",
    "swedish": "ar att av de den det en ett for fran har hur i inte jag med nar och om pa som till vad var vem",
    "danish": "af at de den der det en er et for fra har hvad hvem hvor i ikke jeg med og om pa som til var",
    "finnish": "ei etta han ja joka jos kanssa kuin kuka kun mika missa mita mutta myos oli on ovat se tai tama",
    "polish": "ale co czy dla do gdzie i jak jest kiedy kto ktory na nie o od oraz po przez sie to w z za ze",
    "turkish": "ama bir bu cok da daha de gibi hangi icin ile kac kim mi nasil ne nedir olan olarak ve veya",
    "russian": "а бы был была было в где да для до же за и из или к как какой когда кто ли на не но о от по с что это",
}
STOP_WORDS = {language: frozenset(words.split()) for language, words in _STOP_WORD_LISTS.items()}

_ASKING_WORD_LIST = """according anything describe explain give happen happened happens know like many mean mention
    mentioned mentions much need question say says show shown something tell use using want"""
ASKING_WORDS = frozenset(_ASKING_WORD_LIST.split())
"""English words that more often frame a question than say what it is about."""

ENDINGS = ("", "s", "ed", "ing")
# The base stops before the letters that change with the ending, as in `party`, `parties`, `filing` and `planned`.
_INFLECTED = re.compile(r"(?P<base>.{2,}?(?P<last>.))(?P=last)?(?P<y>ie?|y)??e{0,2}?(?P<ending>s|ed|ing)?")

_SCRIPT_RANGES = {
    "russian": ("\u0400", "\u04ff"),
    "greek": ("\u0370", "\u03ff"),
    "armenian": ("\u0530", "\u058f"),
    "arabic": ("\u0600", "\u06ff"),
    "hindi": ("\u0900", "\u097f"),
    "tamil": ("\u0b80", "\u0bff"),
}


def language_of(words: Iterable[str]) -> str:
    """The language of these folded words: English, unless another has clearly more of its stop words there."""
    counts = Counter(word for word in words if len(word) > 1)

    def evidence(language: str) -> float:
        found = [counts[word] for word in STOP_WORDS[language] & counts.keys()]
        head_start = 1 if language == "english" else 0
        return head_start + sum(math.sqrt(count) for count in found)

    return max(STOP_WORDS, key=evidence)


def split_ending(word: str) -> tuple[str, int]:
    """A folded word without its English inflection, and that ending's place in `ENDINGS`.

    Unlike a stem, what is left still tells `deposit` from `deposition`, and `organ` from `organization`.
    """
    found = _INFLECTED.fullmatch(word)
    if found is None:
        return word, 0
    base = found["base"] + ("y" if found["y"] else "")
    return base, ENDINGS.index(found["ending"] or "")


def stemmer_for(word: str, language: str) -> str:
    """The name of the stemmer for a word in a text of this language.

    A script that has one main language is stemmed as that, whatever the text around it.
    """
    initial = word[0]
    if initial < "\u0370":  # Latin letters and digits
        return "english" if language in _SCRIPT_RANGES else language
    for name, (first, last) in _SCRIPT_RANGES.items():
        if first <= initial <= last:
            return name
    return language
