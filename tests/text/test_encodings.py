"""Telling text from binary data, and finding its encoding."""

import random

import pytest

from carrel.errors import CarrelError
from carrel.files.list_entries import list_files
from carrel.files.read_lines import read_file
from carrel.settings import Settings, load_settings
from carrel.text import encodings
from carrel.text.byte_splices import Replacement, splice
from carrel.text.encodings import HEAD, SAMPLE, UTF8
from tests.support.files import matches, whole_text

LEGACY = [
    ("windows-1250", "cp1252", "café"),  # too short to tell, and `é` is the same in both
    ("windows-1252", "cp1252", "BMW Händler in München und Köln"),
    ("windows-1252", "cp1252", "L’avocat a reçu le dossier « très tôt » ; l’œuvre coûte 12 €."),
    ("windows-1252", "cp1252", "Größe"),
    ("windows-1252", "cp1252", "Die Kündigung ist gemäß § 4 ungültig."),
    ("windows-1252", "cp1252", "¿Dónde está el niño?"),
    ("windows-1252", "cp1252", "A obrigação não é válida."),
    ("windows-1252", "cp1252", "He said “no” – twice…"),
    ("windows-1252", "cp1252", "20°C"),
    ("windows-1250", "cp1250", "Umowa została podpisana w środę, więc jest ważna."),
    ("windows-1250", "cp1250", "Smlouva byla podepsána ve středu, takže už ještě platí."),
    ("windows-1254", "cp1254", "Sözleşme çarşamba günü imzalandı, artık değişmez."),
    ("windows-1251", "cp1251", "Привет, мир"),
    ("windows-1251", "cp1251", "Договор подписан в среду и вступил в силу."),
    ("koi8-r", "koi8_r", "Договор подписан в среду и вступил в силу."),
    ("windows-1253", "cp1253", "Η σύμβαση υπογράφηκε την Τετάρτη."),
    ("windows-1255", "cp1255", "החוזה נחתם ביום רביעי והוא תקף"),
    ("windows-1256", "cp1256", "تم توقيع العقد يوم الأربعاء"),
    ("cp874", "cp874", "สัญญานี้ลงนามเมื่อวันพุธ"),
    ("gb18030", "gbk", "你好，世界"),
    ("gb18030", "gbk", "本合同自双方签字之日起生效。"),
    ("gb18030", "gb18030", "本合同自双方签字之日起生效。😀"),
    ("big5", "big5", "本合約自雙方簽字之日起生效。"),
    ("cp932", "cp932", "この契約は署名の日から有効です。①"),
    ("euc-jp", "euc_jp", "この契約は署名の日から有効です。"),
    ("cp949", "euc_kr", "안녕하세요"),
    ("cp949", "euc_kr", "이 계약은 서명한 날부터 효력이 있습니다."),
]
MARKED = ["utf-8-sig", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


def detect(data):
    return encodings.detect(data, Settings.model_fields["encodings"].default)


@pytest.mark.parametrize(("name", "codec", "text"), LEGACY)
def test_a_legacy_encoding_is_named_on_a_line_and_on_a_page(name, codec, text):
    for sample in (text, (text + "\n") * 200, "plain\n" * 5000 + text):
        encoding = detect(sample.encode(codec))
        assert (encoding.name, encoding.decode(sample.encode(codec))) == (name, sample)


@pytest.mark.parametrize("name", MARKED)
def test_a_bom_names_the_encoding_and_is_no_part_of_the_text(name):
    data = "\ufeffhôte 😀\r\n".encode(name.removesuffix("-sig"))
    encoding = detect(data)
    assert (encoding.name, encoding.decode(data), encoding.encode("hôte 😀\r\n")) == (
        name,
        "hôte 😀\r\n",
        data,
    )


@pytest.mark.parametrize("edge", [1000, 4096, HEAD, 1 << 16, SAMPLE])
@pytest.mark.parametrize("word", ["สัญญา", "계약서"])
def test_a_character_across_a_round_byte_is_text(jail, put, edge, word):
    text = "a" * (edge - 1) + word
    put("a.txt", text)
    assert detect(text.encode()) == UTF8
    assert whole_text(jail, "a.txt") == text


@pytest.mark.parametrize(
    "data",
    [
        b"\0",
        b"text\0text",
        b"%PDF-1.4\n1 0 obj",
        b"\x89PNG\r\n\x1a\n",
        b"\xff\xfea\0\0\0b\0",
        bytes(range(1, 256)),
    ],
)
def test_binary_data_has_no_encoding(data):
    assert detect(data) is None


def test_a_log_with_stray_bytes_is_utf8_and_shows_them_as_replacements(jail, put):
    data = "début été à ".encode() + b"\xe2\x82" + b" end\n"
    put("app.log", data)
    assert detect(data) == UTF8
    assert UTF8.encode(UTF8.decode(data)) == data
    assert whole_text(jail, "app.log") == "début été à \ufffd\ufffd end\n"
    assert [match["text"] for match in matches(jail, "à.*end")] == ["début été à \ufffd\ufffd end"]


def test_text_is_not_taken_for_a_file_whose_signature_it_starts_with():
    assert detect("ID3 heißt das Etikett für Künstler".encode("cp1252")).name == "windows-1252"


def test_utf16_is_never_a_guess():
    assert detect(b"plain\n" * HEAD + "Die Kündigung ist gültig".encode("utf-16-le") * 50) is None


@pytest.mark.parametrize(("codec", "text"), [(codec, text) for _, codec, text in LEGACY])
@pytest.mark.parametrize("candidates", ["modern_web", "cp932", "windows-1253"])
def test_an_edit_keeps_the_other_bytes_whatever_was_guessed(codec, text, candidates):
    data = b"old\n" + text.encode(codec)
    encoding = encodings.detect(data, candidates, complete=False)
    edited = splice(data, encoding.decode(data), encoding, [Replacement(0, 3, "new")])
    assert edited == b"new\n" + text.encode(codec)


def test_an_encoding_refuses_text_that_it_cannot_hold():
    with pytest.raises(UnicodeEncodeError):
        detect("café noir".encode("cp1252")).encode("合同")


def test_listing_reading_and_searching_agree_on_a_long_note(jail, put):
    put(
        "Notes/a.md",
        ("_Description: я_\n\n" + "x\n" * 50_000 + "Договор подписан в среду\n").encode("cp1251"),
    )
    assert list_files(jail, "Notes")["entries"][0]["description"] == "я"
    assert read_file(jail, "Notes/a.md", limit=1)["content"] == "_Description: я_\n"
    assert matches(jail, "Description")[0]["text"] == "_Description: я_"


def test_whatever_is_taken_for_text_comes_back_byte_for_byte():
    chance, taken = random.Random(1), 0
    seeds = [text.encode(codec) for _, codec, text in LEGACY]
    seeds += ["\ufeffhôte 😀 合同".encode(name.removesuffix("-sig")) for name in MARKED]
    for _ in range(600):
        data = bytearray(chance.choice(seeds))
        for _ in range(chance.randrange(4)):
            at = chance.randrange(len(data) + 1)
            data[at : at + chance.randrange(3)] = chance.randbytes(chance.randrange(4))
        if encoding := detect(bytes(data)):
            taken += 1
            assert encoding.encode(encoding.decode(bytes(data))) == data
            assert not any("\ud800" <= char <= "\udfff" for char in encoding.show(bytes(data)))
    assert taken > 400


@pytest.mark.parametrize("candidates", ["modern_web, dos", "windows-1252,cp866"])
def test_the_candidates_are_a_setting(jail, jail_with, put, candidates):
    text = "Договор подписан в среду и вступил в силу.\n"
    put("a.txt", text.encode("cp866"))
    assert whole_text(jail, "a.txt") != text
    assert whole_text(jail_with(encodings=candidates), "a.txt") == text
    assert [match["text"] for match in matches(jail_with(encodings=candidates), "среду")] == [text.strip()]


def test_an_unknown_candidate_is_refused_at_the_start():
    with pytest.raises(CarrelError, match=r"CARREL_ENCODINGS.*klingon"):
        load_settings(encodings="cp1252,klingon")


def test_valid_utf8_is_never_guessed_at(monkeypatch):
    monkeypatch.delattr("chardet.detect")
    assert detect("Complaint ¶ 12.".encode()) == UTF8
