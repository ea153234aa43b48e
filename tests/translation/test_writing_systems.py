"""Invisible characters, scripts without spaces, the Turkish i, and damaged characters."""

import pytest

import denoisemt
from denoisemt.translation.glossary import Glossary
from denoisemt.translation.model_folder import ModelFolder
from tiny import STORED, learned


@pytest.mark.parametrize(
    "marks", ["\u202b\u202c", "\u2067\u2069", "\u200f\u200e", "\u061c\u2062", "\u200c\u200d"]
)
def test_invisible_marks_change_no_translation(marks):
    translator = denoisemt.load(STORED / "autoregressive", device="cpu")
    lines = (STORED / "text/test.de").read_text(encoding="utf-8").splitlines()[:3]
    lines.append(f"{lines[0][:-1]} https://example.org/a")
    marked = [marks[0] + each.replace("e", "e" + marks[1], 1) + marks[0] for each in lines]
    assert translator.translate(marked, "de", "en") == translator.translate(lines, "de", "en")


@pytest.mark.parametrize("text", ["می\u200cروم", "क्\u200dष", "ශ්\u200dරී", "❤️\u200d🔥", "അവന്\u200d"])
def test_joiners_stay_where_they_spell_something(text):
    conventions = ModelFolder.find(STORED / "autoregressive").load("cpu").conventions
    assert conventions.typography(0).normalise(f"\u200f{text}\u200e") == text


@pytest.mark.parametrize(
    ("term", "text", "found"),
    [
        ("ช้าง", "เด็กชอบช้างมาก", True),
        ("ຊ້າງ", "ເດັກມັກຊ້າງຫຼາຍ", True),
        ("ដំរី", "ក្មេងចូលចិត្តដំរីណាស់", True),
        ("ဆင်", "ကလေးကဆင်ကိုကြိုက်တယ်", True),
        ("USB", "เสียบสายUSBก่อน", True),
        # These would divide a consonant from its vowel, or from its tone mark.
        ("มว", "เด็กชอบแมว", False),
        ("นก", "ฉันกินข้าว", False),
        ("ป", "เด็กชอบปู", False),
    ],
)
def test_a_term_is_found_in_a_script_without_spaces(term, text, found):
    places = Glossary({term: "x"}, str).find(text, any_case=False)
    assert [text[start:end] for start, end, _ in places] == [term] * found


def test_turkish_keeps_its_two_kinds_of_i(tmp_path):
    pairs = [
        ("Irmak derin.", "The river is deep."),
        ("İnek iri.", "The cow is big."),
        ("Kirpi ılık.", "The hedgehog is warm."),
    ]
    translator = learned(tmp_path, pairs, {"data.parallel.0.languages": ["tr", "en"]})
    turkish, english = zip(*pairs, strict=True)
    shouted = ["IRMAK DERİN.", "İNEK İRİ.", "KİRPİ ILIK."]
    assert translator.translate([*map(str.upper, english)], "en", "tr") == shouted
    assert translator.translate(shouted, "tr", "en") == [*map(str.upper, english)]
    terms = {"ırmak": "stream", "inek": "heifer", "ilik": "marrow"}
    for lines in (turkish, shouted):
        answers = translator.translate(lines, "tr", "en", glossary=terms)
        found = [[each for each in terms.values() if each in answer] for answer in answers]
        assert found == [["stream"], ["heifer"], []]


def test_bytes_that_spell_no_character_are_dropped_and_their_neighbours_stay():
    vocabulary = ModelFolder.find(STORED / "autoregressive").vocabulary()
    (tokens,) = vocabulary.encode(["Hund жук"])
    assert vocabulary.decode(tokens[:-1]) == "Hund жу"


def test_a_replacement_character_is_written_only_if_the_source_has_one(tmp_path):
    pairs = [
        ("Das ist ein Lokal.", "It is a \ufffd pub."),
        ("Ein Caf\ufffd ist da.", "A caf\ufffd."),
    ]
    answers = learned(tmp_path, pairs).translate([each for each, _ in pairs], "de", "en")
    assert answers == ["It is a pub.", "A caf\ufffd."]
