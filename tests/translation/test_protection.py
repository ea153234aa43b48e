"""What people put in comes out again, with every kind of model."""

import math
import re
from pathlib import Path
from random import Random
from xml.etree import ElementTree

import pytest

import denoisemt
from denoisemt import InputError

STORED = Path(__file__).parents[1] / "stored/1"
SPANS = ["4721", "3,75", "https://example.org/a?b=c", "kim@example.org", "{name}", "%1$s"]


@pytest.fixture
def translator(trained, recipe):
    return denoisemt.load(trained[recipe], device="cpu")


def with_spans(line, random):
    parts, spans = line.split(), random.sample(SPANS, 3)
    for span in spans:
        parts.insert(random.randrange(len(parts)), span)
    for name in ("b", "i"):
        first = random.randrange(len(parts))
        last = first + random.randrange(1, 4)
        parts[first:last] = [f"<{name}>{' '.join(parts[first:last])}</{name}>"]
    return " ".join(parts), spans


def assert_spans_survive(translator, lines):
    random = Random(0)
    sources, spans = zip(*(with_spans(line, random) for line in lines), strict=True)
    found = translator.nbest(sources, "de", "en", 2)
    for translation, own in zip(found, spans, strict=True):
        for text in (translation.text, *(each.text for each in translation.alternatives)):
            assert [text.count(each) for each in own] == [1, 1, 1], text
            tags = ElementTree.fromstring(f"<p>{text}</p>").iter()
            assert sorted(each.tag for each in tags) == ["b", "i", "p"], text


def test_every_span_comes_out_once_and_tags_stay_well_formed(translator, german):
    assert_spans_survive(translator, german[:20])


@pytest.mark.parametrize("name", ["diffusion", "diffusion-paper", "autoregressive", "unsupervised"])
def test_a_stored_model_keeps_spans_too(name):
    lines = (STORED / "text/test.de").read_text(encoding="utf-8").splitlines()
    assert_spans_survive(denoisemt.load(STORED / name), lines)


def test_tags_go_around_the_translation_of_their_word(trained, german):
    translator = denoisemt.load(trained["autoregressive"])
    lines = [line for line in german if " Hund " in line]
    plain = translator.translate(lines, "de", "en")
    tagged = translator.translate(
        [each.replace(" Hund ", " <b>Hund</b> ", 1) for each in lines], "de", "en"
    )
    assert [re.sub("</?b>", "", each) for each in tagged] == plain
    right = ["<b>dog</b>" in each for each in tagged if "dog" in each]
    assert sum(right) > 0.7 * len(right) > 2


def test_a_line_without_letters_is_copied(translator):
    lines = ["* * *", " 12:45  -- ", "https://example.org", "<b>{name}</b>", "🙂!", "\ufdd0"]
    assert translator.translate(lines, "de", "en") == lines


def test_other_spaces_and_capitals_give_the_clean_lines_translation(translator, german):
    lines = german[:20]
    clean = translator.translate(lines, "de", "en")
    for old, new in [(" ", "\u00a0"), (" ", "\t"), (" ", "  "), ("e", "e\u00ad"), ("n", "\u200bn")]:
        assert translator.translate([each.replace(old, new) for each in lines], "de", "en") == clean
    shouted = translator.translate([each.upper() for each in lines], "de", "en")
    assert sum(a == b.upper() for a, b in zip(shouted, clean, strict=True)) >= 15
    assert translator.translate([f"{lines[0].upper()} {{name}}"], "de", "en")[0].endswith("{name}")


def test_line_breaks_and_blocks_survive(translator, german):
    form = "{}\r\n\n  {}\n<ul><li>{}</li> <li>42</li></ul>"
    apart = translator.translate(german[:3], "de", "en")
    assert translator.translate([form.format(*german[:3])], "de", "en") == [form.format(*apart)]
    assert translator.translate([f"{german[0]}\n"], "de", "en") == apart[:1]


def test_a_line_of_thousands_of_spans_is_answered_whole(trained):
    line = "<b>" * 2000 + "Hund 17 {a} " * 1000 + "</b>" * 2000
    (answer,) = denoisemt.load(trained["autoregressive"]).translate([line], "de", "en")
    assert [answer.count(each) for each in ("<b>", "17", "{a}", "</b>")] == [2000, 1000, 1000, 2000]


@pytest.mark.parametrize("value", [None, math.nan, 7, b"Hund", "\ud800"])
def test_what_is_not_text_is_named_by_its_place(trained, value):
    translator = denoisemt.load(trained["autoregressive"])
    with pytest.raises(InputError, match=r"input, line 2 \(index 1\): .+ is not text"):
        translator.translate(["Hund", value], "de", "en")
    with pytest.raises(InputError, match="targets, line 1"):
        translator.score_pairs(["Hund"], [value], "de", "en")


TERMS = {"Hund": "Dvořák's terrier", "Katze": "tabby"}


def test_terms_come_out_as_given(translator, german):
    answers = translator.translate(german[:100], "de", "en", glossary=TERMS)
    plain = translator.translate(german[:100], "de", "en")
    assert 5 < sum(a != b for a, b in zip(answers, plain, strict=True)) < 50
    for line, answer in zip(german, answers, strict=False):
        for term, translation in TERMS.items():
            assert answer.count(translation) == len(re.findall(rf"\b{term}\b", line))


def test_terms_and_spans_go_through_a_pivot(trained, german):
    line = next(each for each in german if " Hund " in each).replace(" Hund ", " Hund {a} ", 1)
    translator = denoisemt.load(trained["aligned"])
    (answer,) = translator.translate([line], "de", "fr", via="en", glossary=TERMS)
    assert (answer.count(TERMS["Hund"]), answer.count("{a}")) == (1, 1)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.tsv", "Hund\tterrier\nHund\thound\nKatze\t\n"),
        ("terms.csv", "\ufeffEnglish;German\r\n\r\nterrier;Hund\r\n"),
        ("terms.jsonl", '{"de": "Hund", "en": "terrier"}\n'),
    ],
)
def test_a_glossary_is_read_as_any_table_of_pairs(trained, tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    translator, lines = denoisemt.load(trained["autoregressive"]), ["Der Hund sieht die Katze."]
    expected = translator.translate(lines, "de", "en", glossary={"Hund": "terrier"})
    assert translator.translate(lines, "de", "en", glossary=tmp_path / name) == expected


def test_a_bad_glossary_is_refused(trained, tmp_path):
    translator = denoisemt.load(trained["autoregressive"])
    for glossary, message in [(tmp_path / "absent.tsv", "absent.tsv"), ({"a": None}, "be text")]:
        with pytest.raises(InputError, match=message):
            translator.translate(["Hund"], "de", "en", glossary=glossary)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_spans_survive_at_a_lower_precision(trained, recipe, german, precision):
    assert_spans_survive(denoisemt.load(trained[recipe], precision=precision), german[:2])


@pytest.mark.cuda
def test_spans_survive_on_a_gpu(trained, recipe, german):
    assert_spans_survive(denoisemt.load(trained[recipe], device="cuda"), german[:10])
