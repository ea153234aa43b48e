"""Diffusion with deletion noise, against plain forms."""

from dataclasses import replace
from itertools import pairwise, product
from random import Random

import pytest
import torch

import denoisemt
from bare import small_job, small_vocabulary, trainer_for
from denoisemt.base.randomness import Draws
from denoisemt.data.batch import Batch, padded
from denoisemt.models.spans import model as spans
from denoisemt.models.spans.noise import cut, draw_span_counts, trajectory
from denoisemt.models.spans.settings import SpanDecodeSettings, SpanSettings

VOCABULARY = small_vocabulary("[PAD] [UNK] [MASK] <de> <en> a b c d e f g")


def new_model(counts=(1,) * 7, **settings):
    torch.manual_seed(0)
    settings = SpanSettings(width=16, layers=2, dropout=0, **settings)
    return spans.SpanDiffusion(settings, VOCABULARY, torch.tensor([[0] * 5 + [*counts]] * 2)).eval()


def test_a_trajectory_writes_each_span_from_its_start_and_then_ends_it():
    random = Random(0)
    sentences = [random.sample(range(5, 99), random.randint(1, 20)) for _ in range(200)]
    target = torch.nn.functional.pad(padded(sentences, "cpu"), (0, 1))
    counts = torch.tensor([random.randint(1, len(each)) for each in sentences])
    starts = cut(target, counts, 9 * torch.rand(target.shape, generator=torch.manual_seed(0)))
    path = trajectory(target, starts, counts)
    for row, sentence in enumerate(sentences):
        parts = [sentence[a:b] for a, b in pairwise(starts[row, : counts[row] + 1].tolist())]
        assert all(parts)
        assert [token for part in parts for token in part] == sentence
        expected = [
            [span, step, [0, *part][step], after[0] if step else 0, [*part, 0][step]]
            for span, (part, after) in enumerate(pairwise([*parts, [0]]))
            for step in range(len(part) + 1)
        ]
        assert torch.stack([x[row] for x in path[1:]], 1)[path.present[row]].tolist() == expected


def test_a_span_starts_at_the_best_token_near_an_even_cut():
    target = torch.full((3, 12), 5)
    merit = torch.zeros(3, 12)
    merit[1, 7] = merit[2, 11] = 2
    assert cut(target, torch.tensor([2, 2, 2]), merit)[:, 1].tolist() == [6, 7, 6]


def test_training_sees_whole_sentences_and_spans_of_every_size():
    counts = draw_span_counts(torch.full((5000,), 60), Draws(torch.arange(5000)))
    assert counts.median() in (9, 10)
    assert (counts == 1).float().mean() == pytest.approx(0.09, abs=0.02)
    assert counts.max() == 40


@pytest.mark.parametrize("steps", [2, 4, None])
def test_one_pass_over_a_trajectory_predicts_what_sampling_wrote_step_by_step(steps, monkeypatch):
    """This fails if training lets a prediction see a later step, or if the cache differs."""
    model, decode = new_model(decoder_layers=3), SpanDecodeSettings(steps=steps)
    batch = Batch.collate(
        [(0, (0, 1), [7, 8, 9, 5, 6, 6, 10, 11], []), (0, (1, 0), [6, 11], [])], "cpu"
    )
    with torch.no_grad():
        written = model._best(batch, decode)[0][:, 0]
        sizes = (written != 0).sum(2)
        starts = torch.nn.functional.pad(sizes.cumsum(1), (1, 0))
        monkeypatch.setattr(spans, "cut", lambda *_: starts)
        pairs = replace(batch, target=model.translate(batch, decode))
        states, labels, scored = model._predictions(pairs, model.encode(batch), (sizes > 0).sum(1))
        languages, labels = batch.languages[:, 1:].expand_as(scored)[scored], labels[scored]
        logits = model.network.output_layer()(states[scored], languages)
    assert (sizes > 0).sum(1).tolist() == {2: [4, 1], 4: [2, 1], None: [1, 1]}[steps]
    assert torch.equal(logits[:, 1:].argmax(1)[labels > 0] + 1, labels[labels > 0])


def test_the_probabilities_of_all_sentences_sum_to_one():
    model = new_model(counts=(1, 1, 0, 0, 0, 0, 0))
    model.network.output_bias.data[0] = 5  # Long sentences become negligible.
    targets = [each for length in range(9) for each in product((5, 6), repeat=length)]
    with torch.no_grad():
        found = model.log_probabilities(
            Batch.collate([(0, (0, 1), [5], x) for x in targets], "cpu")
        )
    assert found.sum(1).logsumexp(0).exp() == pytest.approx(1, abs=1e-3)


def test_a_finished_sentence_leaves_the_batch():
    model, rows = new_model(), []
    model.network.copy.register_forward_hook(lambda _, inputs, __: rows.append(len(inputs[0])))
    batch = Batch.collate([(0, (0, 1), [7] * length, []) for length in (1, 2, 9)], "cpu")
    tokens = model.translate(batch, SpanDecodeSettings(steps=None, end_penalty=99))
    assert rows == [3] * 8 + [2] * 2 + [1] * 14
    assert (tokens != 0).sum(1).tolist() == [8, 10, 24]


def test_the_drafts_grow_in_several_places_and_fewer_steps_need_fewer_passes(trained, german):
    line = max(german, key=len)
    translators = [denoisemt.load(trained["spans"], {"decode.steps": n}) for n in (3, None)]
    few, most = (each.steps(line, "de", "en") for each in translators)
    assert set(few[0].split()) == {"_"}
    assert few[0].count("_") > 2
    assert most[0] == "_"
    assert len(few) < 0.7 * len(most)
    assert [few[-1], most[-1]] == [each.translate([line], "de", "en")[0] for each in translators]
    for earlier, later in pairwise(few):
        letters = iter(later)
        assert all(each in letters for each in earlier.replace("_", "").replace(" ", ""))


def test_more_steps_and_more_candidates_score_higher(trained):
    def bleu(**decode):
        overrides = {f"decode.{key}": value for key, value in decode.items()}
        return denoisemt.evaluate(trained["spans"], overrides, split="valid")[0].bleu

    one, eight = (bleu(steps=steps, lengths=1) for steps in (1, 8))
    assert eight > one + 3
    assert bleu(steps=1, lengths=3) > one


@pytest.mark.parametrize("shown", [False, True])
def test_only_an_encoder_that_is_shown_the_tags_knows_the_direction(root, shown):
    job = small_job(root, f"tags-{shown}", "spans", {"method.encoder_tags": shown})
    model = trainer_for(job).method.model.eval()
    batch = Batch.collate([(0, (0, target), [20, 30], []) for target in (1, 2)], "cpu")
    assert torch.allclose(*model.encode(batch).states, atol=1e-5) != shown
