"""Scores of translations and of given pairs."""

import math
from dataclasses import replace
from itertools import product

import pytest
import torch

import denoisemt
from denoisemt import InputError
from denoisemt.data.batch import Batch
from denoisemt.translation.model_folder import ModelFolder
from denoisemt.translation.searching import Hypothesis, best_combinations


@pytest.fixture
def english(root, trained):
    return (root / ".cache/demo/test.en").read_text(encoding="utf-8").splitlines()


def batch_of(trained, sources, targets):
    leg = tuple(map(trained.vocabulary.language_index, ("de", "en")))
    pairs = zip(*map(trained.vocabulary.encode, (sources, targets)), strict=True)
    return Batch.collate([(0, leg, *pair) for pair in pairs], "cpu")


def test_a_score_changes_no_translation_and_alternatives_are_ranked(trained, recipe, german):
    translator = denoisemt.load(trained[recipe])
    lines = [*german[:12], "", f"{german[0]} {german[1]}", f"{{name}} {german[2].upper()}"]
    best = translator.nbest(lines, "de", "en")
    assert [each.text for each in best] == translator.translate(lines, "de", "en")
    assert not any(each.alternatives for each in best)
    several = translator.nbest(lines, "de", "en", 4)
    assert sum(len(each.alternatives) for each in several) > len(lines)
    for each in several:
        own = [each, *each.alternatives]
        assert len({one.text for one in own}) == len(own) <= 4
        scores = [one.score for one in own]
        assert scores == sorted(scores, reverse=True)
        assert -math.inf < scores[-1] <= scores[0] <= 0


@pytest.mark.parametrize("name", ["autoregressive", "unsupervised"])
def test_a_beams_scores_are_those_of_its_sentences_scored_whole(trained, name, german):
    loaded = ModelFolder.find(trained[name]).load("cpu")
    batch = batch_of(loaded, german[:8], [""] * 8)
    with torch.no_grad():
        tokens, scores = loaded.model.candidates(batch, loaded.decode, 3)
        whole = [loaded.model.score(replace(batch, target=tokens[:, rank])) for rank in range(3)]
    torch.testing.assert_close(scores, torch.stack(whole, dim=1), atol=0.01, rtol=0)


def test_a_pairs_score_depends_on_no_other_line(trained, recipe, german, english):
    translator = denoisemt.load(trained[recipe])
    sources = [*german[:6], " ".join(german[:40]), "Dvořák 🙂", "Hund"]
    targets = [*english[:6], " ".join(english[:40]), "Dvořák 🙂", ""]
    together = translator.score_pairs(sources, targets, "de", "en")
    alone = translator.score_pairs(sources, targets, "de", "en", batch_size=1)
    assert together == pytest.approx(alone, abs=1e-3)
    assert all(map(math.isfinite, together))
    assert min(together) == together[-1]


def test_a_true_pair_scores_above_another_lines_target(trained, recipe, german, english):
    translator = denoisemt.load(trained[recipe])
    true, false = (
        translator.score_pairs(german[:50], each, "de", "en")
        for each in (english[:50], english[50:100])
    )
    assert sum(a > b for a, b in zip(true, false, strict=True)) >= 42
    with pytest.raises(InputError, match="2 sources, but 1 targets"):
        translator.score_pairs(german[:2], english[:1], "de", "en")


def test_the_best_combinations_are_those_of_a_full_enumeration():
    scores = torch.rand(4, 3, generator=torch.manual_seed(0)).sort(descending=True).values.tolist()
    choices = [[Hypothesis(str(each), each) for each in row] for row in scores]
    weights = [1, 2, 3, 4]
    ways = sorted(
        product(*choices), key=lambda way: -sum(map(lambda h, w: h.score * w, way, weights))
    )
    found = best_combinations(choices, weights, 5, " ".join)
    assert [each.text for each in found] == [" ".join(x.text for x in way) for way in ways[:5]]


def test_diffusion_writes_around_the_tokens_that_are_held(trained, german):
    loaded = ModelFolder.find(trained["reparameterised"]).load("cpu")
    batch = batch_of(
        loaded,
        german[:20],
        denoisemt.load(trained["reparameterised"]).translate(german[:20], "de", "en"),
    )
    free = torch.zeros_like(batch.target, dtype=torch.bool).index_fill(
        1, torch.tensor([0, 2]), True
    )
    damaged = replace(batch, target=batch.target.masked_fill(free, loaded.vocabulary.mask))
    with torch.no_grad():
        written = loaded.model.rewrite(damaged, free, loaded.decode)
    assert torch.equal(written[~free], batch.target[~free])
    assert (written == batch.target)[free].float().mean() > 0.6
