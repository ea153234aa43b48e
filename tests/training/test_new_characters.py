"""A vocabulary holds the characters of its text, also when it is that of a parent model."""

import random
from pathlib import Path

import pytest

from bare import pair_job, pairs_of, trainer_for
from denoisemt.data.tokenizers.growth import add_characters, grow
from denoisemt.runs.adapting import adapted_job
from denoisemt.runs.job import load_job
from denoisemt.translation.decoding import translate_lines
from denoisemt.translation.model_folder import ModelFolder

STORED = Path(__file__).parents[1] / "stored/1"
LATIN = "abcdefghijklmnopqrstuvwxyz"
CYRILLIC = str.maketrans(LATIN, "абцдефгхижклмнопщрстувшчыз")
GREEK = str.maketrans(LATIN, "αβψδεφγηιξκλμνοπϙρστθωϝχυζ")
GERMAN, ENGLISH = (
    (STORED / f"text/train.{each}").read_text(encoding="utf-8").splitlines()
    for each in ("de", "en")
)


def written(script):
    return [line.lower().translate(script) for line in GERMAN]


def test_it_learns_to_write_the_new_script(tmp_path):
    job = pair_job(tmp_path, *("\n".join(x).encode() for x in (written(CYRILLIC), ENGLISH)))
    del job["method"]
    settings = {"train.init_from": STORED / "autoregressive", "data.hold_out": 0}
    settings |= {"train.steps": 40, "train.batch_size": 32, "train.warmup_steps": 0}
    trainer = trainer_for(load_job(job, settings | {"train.learning_rate": 0.02}))
    corpus = trainer.corpus
    assert corpus.vocabulary.languages == ("de", "en")
    assert corpus.counts[0]["tokens"]["de"]["unknown_rate"] == 0
    assert pairs_of(corpus)[0] == (written(CYRILLIC)[0], ENGLISH[0])
    trainer.run()
    trainer.method.eval()
    letters = "".join(
        filter(str.isalpha, "".join(translate_lines(trainer.trained, ENGLISH[:20], "en", "de")))
    )
    assert sum(each not in LATIN for each in letters.lower()) > 0.9 * len(letters) > 100


@pytest.mark.parametrize("name", ["autoregressive", "diffusion-paper"])
def test_only_text_with_the_new_characters_is_split_anew(name):
    parent = ModelFolder.find(STORED / name).vocabulary()
    assert add_characters(parent, lambda: GERMAN, "de") is parent
    grown = add_characters(parent, lambda: GERMAN + written(CYRILLIC), "de")
    assert grown.extends(parent)
    for language, lines in (("de", GERMAN), ("en", ENGLISH)):
        assert grown.of_language(language).encode(lines) == parent.encode(lines)
    tokens = grown.of_language("de").encode(written(CYRILLIC))
    assert sum(token in grown.unknown for line in tokens for token in line) == 0
    assert sum(map(len, tokens)) < 0.8 * sum(map(len, GERMAN))


def test_a_language_gains_characters_after_another_language_was_added():
    first = ModelFolder.find(STORED / "autoregressive").vocabulary()
    second = grow(first, lambda: written(GREEK), ["el"])
    mixed = written(CYRILLIC) + written(GREEK)
    third = add_characters(second, lambda: mixed, "de")
    tokens = third.of_language("de").encode(mixed)
    assert [*map(third.decode, tokens)] == mixed
    assert {token for line in tokens for token in line}.isdisjoint(third.unknown)
    assert third.of_language("en").encode(mixed) == first.encode(mixed)
    assert third.of_language("el").encode(written(GREEK)) == second.encode(written(GREEK))


@pytest.mark.parametrize(
    ("language", "parent"),
    [("zh", None), ("zh", "autoregressive"), ("de", "autoregressive"), ("zh", "diffusion-paper")],
)
def test_a_script_of_thousands_of_characters_is_not_left_to_bytes(tmp_path, language, parent):
    draw, characters = random.Random(1), [chr(0x4E00 + n) for n in range(2000)]
    lines = [" ".join(draw.choices(characters, k=len(line) // 3)) for line in ENGLISH]
    job = pair_job(tmp_path, *("\n".join(each).encode() for each in (lines, ENGLISH)))
    settings = {"data.parallel.0.languages": [language, "en"], "cluster.workers": 1}
    if parent:
        del job["method"]
        settings["train.init_from"] = STORED / parent
    corpus = adapted_job(job, settings)[0].prepare()
    assert corpus.counts[0]["tokens"][language]["unknown_rate"] < 0.002
