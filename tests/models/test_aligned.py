"""The aligned canvas: its mathematics against enumeration, and what its network may see."""

import math
from dataclasses import replace
from itertools import combinations

import pytest
import torch

from bare import small_vocabulary
from denoisemt.base.randomness import Draws
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD
from denoisemt.models.diffusion.aligned.alignment import align
from denoisemt.models.diffusion.aligned.model import AlignedDiffusion
from denoisemt.models.diffusion.aligned.neighbours import EACH_SIDE, neighbours
from denoisemt.models.diffusion.settings import AlignedSettings, DiffusionDecodeSettings
from denoisemt.models.layers.sampled_softmax import (
    SampledSoftmax,
    draw_tokens,
    inclusion_probabilities,
)

WORDS = " ".join(f"w{n}" for n in range(60))
VOCABULARY = small_vocabulary(f"[PAD] [MASK] <de> <en> {WORDS} [UNK]")
MASK = VOCABULARY.mask
PAIRS = [(0, (0, 1), [4, 5], [6, 7, 6]), (1, (1, 0), [9], [8, 8]), (2, (0, 1), [5, 9, 4], [10])]


def model_of(**settings):
    counts = (6000 // torch.arange(1, VOCABULARY.size + 1)).repeat(2, 1)
    counts[:, VOCABULARY.controls] = 0
    torch.manual_seed(0)
    small = {"width": 16, "layers": 2, "dropout": 0, "label_smoothing": 0, "length": "aligned"}
    return AlignedDiffusion(AlignedSettings(**small | settings), VOCABULARY, counts)


def canvas_of(model, batch):
    return model.network.canvas(batch, model.encode(batch), torch.full((len(batch),), 2))


def test_forward_backward_sums_over_every_alignment():
    lengths, sizes = torch.tensor([3, 1, 4, 0, 2]), torch.tensor([7, 4, 4, 3, 6])
    gains = 3 * torch.randn(5, 4, 7, generator=torch.Generator().manual_seed(0)).double()
    found = align(gains, lengths, torch.arange(7) < sizes[:, None])
    for row, (length, size) in enumerate(zip(lengths.tolist(), sizes.tolist(), strict=True)):
        posterior, total = torch.zeros(4, 7).double(), 0.0
        for places in combinations(range(size), length):
            weight = gains[row, range(length), places].sum().exp().item()
            posterior[range(length), places] += weight
            total += weight
        assert found.log_total[row].item() == pytest.approx(math.log(total))
        torch.testing.assert_close(found.posterior[row], posterior / total)
        medians = [int((each.cumsum(0) >= total / 2).nonzero()[0]) for each in posterior[:length]]
        assert found.median[row, :length].tolist() == medians


def test_the_drafts_loss_and_its_gradient_are_those_of_the_sum_over_canvases():
    model, batch = model_of(), Batch.collate(PAIRS, "cpu")
    network = model.network
    found = model.loss(batch, model.encode(batch)).terms["draft_loss"]

    canvas, expected = canvas_of(model, batch), []
    odds, states = network.draft(canvas)
    for row, (_, (_, language), _, target) in enumerate(PAIRS):
        bias = (network.output_bias + network.log_counts[language])[4:]
        tokens = (states[row] @ network.embedding[4:].T + bias).softmax(1)
        size, total = int(canvas.present[row].sum()), 0
        writes = odds[row, :size].sigmoid()
        for places in combinations(range(size), len(target)):
            factors = 1 - writes
            factors[[*places]] = writes[[*places]] * tokens[places, torch.tensor(target) - 4]
            total = total + factors.prod()
        expected.append(-total.log())
    torch.testing.assert_close(found, torch.stack(expected))
    weights = [network.embedding, network.output_bias, network.draft_head.gates]
    gradients = (torch.autograd.grad(sum(each), weights) for each in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_a_sample_holds_each_token_with_its_stated_probability():
    counts = torch.tensor([0, 5000, 900, 80, 40, 40, 9, 3, 1, 0, 1])
    probabilities = inclusion_probabilities(counts, 4)
    assert probabilities.sum().item() == pytest.approx(4)
    assert probabilities[[0, 1, 2, 9]].tolist() == [0, 1, 1, 0]
    samples = [draw_tokens(probabilities, Draws(torch.tensor([key]))) for key in range(2000)]
    assert {len(each.unique()) for each in samples} == {4}
    frequencies = torch.cat(samples).bincount(minlength=len(counts)) / len(samples)
    torch.testing.assert_close(frequencies.double(), probabilities, atol=0.035, rtol=0)


def test_the_sampled_normaliser_is_unbiased():
    model, batch = model_of(softmax_sample=16), Batch.collate(PAIRS, "cpu")
    states = torch.randn(3, 2, 16)

    def inverse(probabilities, key):
        softmax = SampledSoftmax(model.network, batch, probabilities, Draws(torch.tensor([key])))
        return (-softmax(states, 0)[..., 0].detach()).exp()

    exact = inverse(model.inclusion.sign(), 0)
    sampled = torch.stack([inverse(model.inclusion, key) for key in range(400)])
    assert (sampled.std(0) > 0.01 * exact).all()
    torch.testing.assert_close(sampled.mean(0), exact, atol=0, rtol=0.03)


def test_neighbours_are_the_nearest_tokens_past_blanks_and_masks():
    generator = torch.Generator().manual_seed(0)
    noisy = torch.tensor([PAD, MASK, 7, 8])[torch.randint(4, (40, 9), generator=generator)]
    sizes = torch.randint(1, 10, (40,), generator=generator)
    found = neighbours(noisy, torch.arange(9) < sizes[:, None], MASK).places
    for row, size in enumerate(sizes.tolist()):
        written = [place for place in range(size) if noisy[row, place] > MASK]
        for place in range(size):
            sides = [n for n in written[::-1] if n < place], [n for n in written if n > place]
            expected = [n for side in sides for n in [*side, *[9] * EACH_SIDE][:EACH_SIDE]]
            assert found[row, place].tolist() == expected


def test_a_place_sees_every_token_but_its_own():
    model, batch = model_of(), Batch.collate(PAIRS[2:], "cpu")
    for parameter in model.parameters():  # Some start at zero, and would hide a leak.
        parameter.data += 0.1 * torch.randn_like(parameter)
    canvas, t = canvas_of(model, batch), torch.tensor([1])
    noisy = torch.tensor([[MASK, 7, PAD, 8, MASK, MASK, 9, PAD, 7, MASK]])
    before = model.network.denoise(canvas, noisy, t)
    for place in range(10):
        for token in {PAD, MASK, 12} - {int(noisy[0, place])}:
            other = noisy.index_fill(1, torch.tensor([place]), token)
            after = model.network.denoise(canvas, other, t)
            moved = (after.states - before.states)[0].abs().amax(1) > 1e-5
            assert moved.tolist() == [each != place for each in range(10)]
    at = torch.tensor([[8, 0, 3]])
    part = model.network.denoise(canvas, noisy, t, at)
    torch.testing.assert_close(part.states, before.states[:, at[0]])


@pytest.mark.parametrize(("noise", "sampler"), [("mask", "confidence"), ("uniform", "posterior")])
def test_it_learns_true_repeats_and_targets_longer_than_the_source(noise, sampler):
    model = model_of(noise=noise, softmax_sample=16, width=32, layers=1)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for step in range(120):
        varied = Batch.collate([(9 * step + n, *PAIRS[n % 3][1:]) for n in range(9)], "cpu")
        optimizer.zero_grad()
        model.loss(varied, model.encode(varied)).total.sum().backward()
        optimizer.step()
        model.after_step({})
    batch = Batch.collate(PAIRS, "cpu")
    sources = replace(batch, target=batch.target[:, :0])
    assert torch.equal(
        model.eval().translate(sources, DiffusionDecodeSettings(sampler)), batch.target
    )


def test_a_target_of_any_length_has_a_finite_loss():
    model = model_of()
    for targets in ([], []), ([], [7]), ([*range(4, 40)], [7]):
        batch = Batch.collate([(0, (0, 1), [5], each) for each in targets], "cpu")
        losses = model.loss(batch, model.encode(batch)).total
        assert ((losses > 0) & (losses < 500)).all()
