"""Finding spans, and putting them back into a given translation by a given alignment."""

# ruff: noqa: E501

import re
from types import SimpleNamespace

import pytest

from denoisemt.translation.alignment import Link
from denoisemt.translation.glossary import Glossary
from denoisemt.translation.markup import render
from denoisemt.translation.sentences import prepare
from denoisemt.translation.slots import fill
from denoisemt.translation.spans import MARKER, mark_spans
from denoisemt.translation.words import word_ranges

STAND_INS = SimpleNamespace(numbers=["10", "20"], names=["Kim", "Tom"], copies=lambda n: len(n) < 5)
LEXICON = {
    "Ein": "A", "Hund": "dog", "kleiner": "small", "sieht": "sees", "hat": "has", "mit": "with",
    "gesehen": "seen", "Katzen": "cats", "Dackel": "duck", "zwei": "2", "Kim": "Kimono",
}  # fmt: skip


@pytest.mark.parametrize(
    "line",
    [
        "Siehe ⟦https://example.org/a_(b)?c=1&d=2⟧, ⟦www.example.org⟧ oder ⟦example.com⟧.",
        "Siehe ⟦(https://example.org/a)⟧ und ⟦<a.b+c@example.co.uk>⟧.",
        "⟦{name}⟧ ⟦{{ a.b }}⟧ ⟦${HOME}⟧ ⟦$PATH⟧ ⟦{0:.2f}⟧ ⟦{}⟧ ⟦%USER%⟧ ⟦@kim⟧ ⟦#Sommer⟧",
        "⟦%s⟧, ⟦%1$s⟧, ⟦%(name)s⟧, ⟦%.2f⟧, ⟦%@⟧ und ⟦%1⟧",
        "⟦<a href='x' title=\"a > b\">⟧Text⟦</a>⟧⟦<br/>⟧⟦<!-- c -->⟧⟦<1>⟧ ⟦&amp;⟧",
        "⟦H<sub>2</sub>O⟧ und ⟦<code>rm a</code>⟧",
        "Zu 100%ig sind 5 % der 50% d.h. a < b und c > d, z.B. für 5$ und/oder {so viel}.",
    ],
)
def test_links_placeholders_and_tags_are_found_and_plain_text_is_not(line):
    marked, spans = mark_spans(re.sub("[⟦⟧]", "", line), entities=True)
    assert spans == re.findall("⟦(.*?)⟧", line)
    assert MARKER.sub("", marked) == re.sub("⟦.*?⟧", "", line)


def restored(line, written, *, take_out=False, terms=None):
    """Return what the model is given, and the output if it writes `written`."""
    glossary = Glossary(terms, str) if terms else None
    marked, spans = mark_spans(line, entities=True)
    sentence = prepare(marked, spans, STAND_INS, glossary, str, take_out=take_out)
    sources = [sentence.text[slice(*each)] for each in word_ranges(sentence.text)]
    translated = [LEXICON.get(each, each) for each in sources]

    def links(text):
        words = [text[slice(*each)] for each in word_ranges(text)]
        return [Link(translated.index(w), 5) if w in translated else Link(0, 0) for w in words]

    filled = fill(sentence, written, links(written))
    return sentence.text, render(filled, links(filled.text))


@pytest.mark.parametrize(
    ("line", "given", "written", "expected"),
    [
        ("Ein Hund mit {a} sieht %s.", "Ein Hund mit Kim sieht Tom.", "A dog with Kim sees Tom.", "A dog with {a} sees %s."),
        ("Ein Hund sieht {a}.", "Ein Hund sieht Kim.", "A dog sees Kimono.", "A dog sees {a}."),
        ("Ein Hund sieht {a}.", "Ein Hund sieht Kim.", "A dog sees.", "A dog sees {a}."),
        ("Ein Hund sieht {a}.", "Ein Hund sieht Kim.", "A dog sees Kim Kim.", "A dog sees {a}."),
        ("Kim sieht {a}.", "Kim sieht Tom.", "Kim sees Tom.", "Kim sees {a}."),
        ("Ein Hund sieht 47215 Katzen.", "Ein Hund sieht 10 Katzen.", "A dog sees 10 cats.", "A dog sees 47215 cats."),
        ("Ein Hund sieht 145 Katzen.", None, "A dog sees 14 cats.", "A dog sees 145 cats."),
        ("Ein Hund hat 3,5.", None, "A dog has 3.5.", "A dog has 3.5."),
        ("Ein Hund hat 3,5.", None, "A dog has 35.", "A dog has 3,5."),
        ("Ein Hund hat 42.", None, "A dog has ٤٢.", "A dog has ٤٢."),
        ("Ein Hund hat 1. 5. 2020", None, "A dog has 1.5.2020", "A dog has 1.5.2020"),
        ("zwei Katzen mit 145", None, "2 cats with", "2 cats with 145"),
        ("zwei Katzen mit 2", None, "2 cats with 2", "2 cats with 2"),
        ("Ein Hund hat <b>Katzen</b> gesehen.", "Ein Hund hat Katzen gesehen.", "A dog has seen cats.", "A dog has seen <b>cats</b>."),
        ("Ein <b><i>kleiner</i> Hund</b>.", "Ein kleiner Hund.", "A dog small.", "A <b>dog <i>small</i></b>."),
        ("Ein <i>kleiner</i> <b>Hund</b>.", "Ein kleiner Hund.", "A dog small.", "A <b>dog</b> <i>small</i>."),
        ("<b>Ein Hund.</b>", "Ein Hund.", "A dog.", "<b>A dog.</b>"),
        ("Ein Hund sieht <a>{a}</a>.", "Ein Hund sieht Kim.", "A dog sees Kim.", "A dog sees <a>{a}</a>."),
        ("Ein Hund</b> sieht <i>Katzen.", "Ein Hund sieht Katzen.", "A dog sees cats.", "A dog</b> sees <i>cats."),
    ],
)  # fmt: skip
def test_each_span_comes_out_once_and_in_its_place(line, given, written, expected):
    assert restored(line, written) == (given or line, expected)


def test_a_span_that_was_taken_out_goes_between_its_neighbours_translations():
    line = "Ein {a} Hund hat <a>www.example.org</a> Katzen gesehen 47215."
    assert restored(line, "A dog has seen cats.", take_out=True) == (
        "Ein Hund hat Katzen gesehen.",
        "A {a} dog has <a>www.example.org</a> seen cats 47215.",
    )


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("A small duck sees cats.", "A small Dachshund sees cats."),
        ("A small dachshund sees cats.", "A small Dachshund sees cats."),
        ("A small Dackel sees cats.", "A small Dachshund sees cats."),
        ("A small sees cats.", "A small Dachshund sees cats."),
    ],
)
def test_a_term_replaces_what_the_model_wrote_for_it(written, expected):
    line = "Ein kleiner Dackel sieht Katzen."
    assert restored(line, written, terms={"dackel": "Dachshund"}) == (line, expected)


def test_the_longest_term_wins_and_only_whole_words_match():
    glossary = Glossary({"New": "a", "New York": "b", "US": "c", "猫": "d", "or": "e"}, str)
    found = glossary.find("new york, New Yorker, us, US, 黒猫が", any_case=False)
    assert [translation for *_, translation in found] == ["b", "a", "c", "d"]
