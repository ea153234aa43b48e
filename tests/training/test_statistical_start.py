"""The language model and the search that the unsupervised method starts from."""

import json
import math
from collections import Counter
from itertools import permutations, product
from random import Random

import numpy as np
import pytest
from safetensors.numpy import save_file

import denoisemt
from bare import first_batch, records, small_job, trainer_for
from denoisemt.base import migrate
from denoisemt.evaluation.round_trip import fluency
from denoisemt.models.statistical import search
from denoisemt.models.statistical.language_model import (
    DISCOUNT,
    LanguageModel,
    Table,
    count_trigrams,
    with_boundaries,
)
from denoisemt.models.statistical.orthography import Orthography
from denoisemt.models.statistical.search import ABSENT, Options
from denoisemt.training.lexicon.options import OPTIONS

SIZE, RANDOM = 7, Random(0)
SENTENCES = [RANDOM.choices(range(5), [9, 4, 3, 2, 1], k=RANDOM.randint(1, 6)) for _ in range(60)]
MODEL = LanguageModel(*count_trigrams(with_boundaries(SENTENCES, SIZE - 1), SIZE), SIZE)


def trigrams(sentence):
    words = [SIZE - 1, SIZE - 1, *sentence, SIZE - 1]
    return [*zip(words, words[1:], words[2:], strict=False)]


def test_the_hash_table_is_a_dictionary():
    random = np.random.default_rng(0)
    keys = np.unique(random.integers(10**13, size=5000))
    known = dict(zip(keys.tolist(), random.random(len(keys), np.float32), strict=True))
    asked = np.stack([keys, keys + 1])
    found = Table(keys, np.array([*known.values()]), missing=7)[asked]
    assert found.tolist() == [[known.get(key, 7) for key in row] for row in asked.tolist()]


def test_a_cached_translator_of_the_last_release_gives_the_same_counts(tmp_path):
    text = with_boundaries(SENTENCES, SIZE - 1)
    save_file({"text de": text.astype(np.int16)}, tmp_path / "arrays.safetensors")
    (tmp_path / "words.json").write_text(json.dumps({"de": [*"abcde"]}))
    arrays = migrate.statistics(tmp_path, {"de": {}})
    np.testing.assert_equal(
        (arrays["trigrams de"], arrays["counts de"]), count_trigrams(text, SIZE)
    )


@pytest.mark.parametrize("behind", [True, False])
def test_the_first_translator_is_the_model_until_the_network_overtakes_it(root, german, behind):
    settings = {"method.keep_first": True, "train.steps": 3, "train.validation_lines": 8}
    trainer = trainer_for(small_job(root, f"behind-{behind}", "unsupervised", settings))
    trainer.advance()
    if not behind:
        trainer.progress.fallback_score = 0.0
    trainer.run()
    assert records(trainer.plan.folder, "valid/best_step")[-1]["valid/best_step"] == 3 * (
        not behind
    )
    lines, kept = german[:5], denoisemt.load(trainer.plan.folder / "model")
    searched = trainer.method.baseline(lines, "de", "en")
    assert (kept.translate(lines, "de", "en") == searched) == behind
    assert all(each.score < 0 for each in kept.nbest(lines, "de", "en", 2))


def test_the_language_model_is_interpolated_kneser_ney():
    three = Counter(each for sentence in SENTENCES for each in trigrams(sentence))
    two = Counter(each[1:] for each in three)
    one = Counter(each[1] for each in two)

    def plain(context, word):
        if not context:
            return (one[word] + 0.5) / (one.total() + 0.5 * SIZE)
        counts = {k[-1]: n for k, n in (two, three)[len(context) - 1].items() if k[:-1] == context}
        lower, total = plain(context[1:], word), sum(counts.values())
        own = max(0, counts.get(word, 0) - DISCOUNT)
        return (own + DISCOUNT * len(counts) * lower) / total if total else lower

    every = np.array([*product(range(SIZE), repeat=3)])
    found = MODEL.trigram(*every.T)
    assert found == pytest.approx([plain((a, b), c) for a, b, c in every.tolist()], rel=1e-5)
    assert found.reshape(-1, SIZE).sum(1) == pytest.approx(1, abs=1e-5)


def test_a_wide_beam_finds_the_best_of_all_translations(monkeypatch):
    monkeypatch.setattr(search, "BEAM", 60)
    monkeypatch.setattr(search, "SHORTLIST", 400)
    random = np.random.default_rng(0)
    options = Options(np.full((4, OPTIONS, 2), ABSENT), np.full((4, OPTIONS), -np.inf, np.float32))
    options.phrases[:, :2, 0], options.phrases[:, 1, 1] = (
        random.integers(5, size=(4, 2)),
        [0, 1, 2, 3],
    )
    options.scores[:, :3] = random.normal(size=(4, 3)) - [0, 0, 3]  # a word, two words, or none

    def candidates(sentence):
        for order in permutations(range(len(sentence))):
            skips = [at - min(order[done:]) for done, at in enumerate(order)]
            for picks in product(range(3), repeat=len(order)) if max(skips) < search.REACH else ():
                taken = [(at, (sentence[at], pick)) for at, pick in zip(order, picks, strict=True)]
                words = [(w, at) for at, x in taken for w in options.phrases[x] if w != ABSENT]
                score = np.log(MODEL.trigram(*np.array(trigrams([w for w, _ in words])).T)).sum()
                score += sum(options.scores[x] for _, x in taken)
                yield score - search.DISTORTION * sum(map(math.sqrt, skips)), words

    sentences = [random.permutation(4)[:length].tolist() for length in (3, 1, 4, 2, 3, 3)]
    found = search.Search(options, MODEL)([*sentences, []])
    assert found == [*(max(candidates(each))[1] for each in sentences), []]


def test_words_are_written_as_their_language_writes_them():
    lines = ["L'été à Paris (France), c'est beau !", "Il aime l'eau, et l'air de Paris (ici)."]
    french = Orthography.of(lines)
    assert french.split(lines[1])[:5] == ["Il", "aime", "l'", "eau", ","]
    assert [french.join(french.split(each.lower())) for each in lines] == lines
    assert Orthography().join(Orthography().split("L'été")) == "l ' ete"


def test_the_search_beats_word_by_word_and_scrambled_text_is_not_fluent(root, trained):
    searched, substituted = (
        records(trained[name], "valid/iteration")[0] for name in ("unsupervised", "adversarial")
    )
    assert searched["valid/bleu"] > substituted["valid/bleu"] + 5

    trainer = trainer_for(small_job(root, "fluency", "unsupervised"))
    real, judge = trainer.corpus.round_trip_lines()["en"], trainer.method.cross_entropy
    scrambled = [" ".join(each.split()[::-1]) for each in real]
    assert fluency(real, real, "en", judge) == 1
    assert fluency(scrambled, real, "en", judge) < 0.1
    assert fluency([""] * 3, real, "en", judge) == 0
    last = records(trained["unsupervised"], "valid/fluency")[-1]
    product_ = last["valid/de-en/round_trip"] * last["valid/de-en/fluency"] ** 0.5
    assert last["valid/de-en/fluent_round_trip"] == pytest.approx(product_)


def test_three_languages_train_every_direction_with_diffusion(root):
    texts = [
        {"language": each, "train": f"habits.train.{each}", "shard": f"{n}/6"}
        for n, each in enumerate(("de", "en", "fr"), 1)
    ]
    overrides = {"data.monolingual": texts, "method.model": "diffusion", "train.batch_size": 60}
    trainer = trainer_for(small_job(root, "three", "unsupervised", overrides))
    method = trainer.method
    assert type(method.model).__name__ == "AlignedDiffusion"
    pairs = method.tasks["cd"](first_batch(trainer), method.model)
    assert {*map(tuple, pairs.languages.tolist())} == {*permutations(range(3), 2)}
    assert sorted(each.name for each in trainer.corpus.lexicon.iterdir()) == [
        "de-en",
        "de-fr",
        "en-fr",
    ]
    assert trainer.measure(method.baseline)["valid/de-en/bleu"] > 10
    method.tasks["cd"].steps += method.iteration_steps
    trainer.step()
    assert all(each.isfinite().all() for each in method.parameters())
