"""Spelling is mapped to that of the training text, whichever that is."""

from collections import Counter

import pytest
import torch

from denoisemt.data.tokenizers.lossless import learn_lossless
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.translation.conventions import Conventions
from denoisemt.translation.spans import END_UPPER, UPPER


def conventions(*sides):
    lines = [line for side in sides for line in side * 10]
    vocabulary = learn_lossless(lambda: lines, ["de", "en"], TokenizerSettings(600))
    counts = [Counter(t for each in vocabulary.encode(side * 10) for t in each) for side in sides]
    table = [[each[token] for token in range(vocabulary.size)] for each in counts]
    return Conventions(vocabulary, torch.tensor(table))


@pytest.mark.parametrize(
    ("training", "line", "expected"),
    [
        ("l'eau fine", "l’eau\u00a0 \tﬁ\u00adn\u200be ", "l'eau fine"),
        ("l’eau", "l'eau", "l’eau"),
        ("l’eau d'eau", "l’eau d'eau", "l’eau d'eau"),
        ("er sagt „ja“ da", 'er "sagt" “ja”', "er „sagt“ „ja“"),
        ('er sagt "ja" da', "er „sagt“ «ja»", 'er "sagt" "ja"'),
        ("oui\u00a0! non", "oui\u00a0!\u00a0non\u00a0non", "oui\u00a0!\u00a0non non"),
        ("ក\u200bខ", "ក\u200bខ", "ក\u200bខ"),
        ("می خواهم", "می\u200cخواهم 👩\u200d🔬", "می\u200cخواهم 👩\u200d🔬"),
    ],
)
def test_characters_become_those_of_the_training_text(training, line, expected):
    assert conventions([training], ["x"]).typography(0).normalise(line) == expected


GERMAN = [
    "Ein Hund läuft über die Straße.",
    "Der Junge sieht ein T-Shirt der NATO.",
    "Der junge Hund.",
]


def test_capitals_get_the_case_of_the_training_text():
    casing = conventions(GERMAN, ["x"]).casing(0)
    for line in GERMAN[:2]:
        readings, restore = casing.recase(line.upper())
        assert line in readings
        assert restore("a dog") == "A DOG"
    assert casing.recase("Ein Hund Läuft Über Die Straße.").readings[0] == GERMAN[0]
    assert casing.recase("Ein HUND der NATO.").readings == [f"Ein {UPPER}Hund{END_UPPER} der NATO."]
    assert [casing.recase(line) for line in GERMAN] == [([line], str) for line in GERMAN]


def test_a_model_that_never_saw_a_capital_gets_none():
    casing = conventions([line.lower() for line in GERMAN], ["x"]).casing(0)
    assert casing.recase(GERMAN[0]).readings == [GERMAN[0].lower()]


def test_stand_ins_are_names_and_numbers_that_both_languages_have_as_often():
    german, english = ["Kim und Tom sehen 20 Bären", "Die Bären"], ["Kim and Tom see 20", "Tom Tom"]
    stand_ins = conventions(german, english).stand_ins(0, 1)
    assert (stand_ins.names, stand_ins.numbers) == (["Kim"], ["20"])
    assert stand_ins.copies("20")
    assert not stand_ins.copies("47")
