"""Each equation against a plain form: transition matrices, Bayes' rule and dense posteriors."""

import math
from types import SimpleNamespace

import pytest
import torch

from denoisemt.base.randomness import Draws
from denoisemt.models.diffusion.noise import Noise
from denoisemt.models.diffusion.objective import bound, bound_terms
from denoisemt.models.diffusion.priors import ScoreFunction, learned_prior
from denoisemt.models.diffusion.sampler import (
    believer,
    guesser,
    sample_by_confidence,
    sample_posterior,
)
from denoisemt.models.diffusion.schedule import cosine
from denoisemt.models.diffusion.timesteps import TimeSampler

MASK = 2

K, T, N = 6, 12, 40_000
DRAWS = Draws(torch.arange(N))


def noise_of(schedule, name, timesteps=T, size=K, counts=None):
    counts = torch.arange(2 * size).view(2, size) ** 2 if counts is None else counts
    settings = SimpleNamespace(schedule=schedule, timesteps=timesteps)
    return Noise.registry[name](settings, SimpleNamespace(mask=MASK), counts)


def unwatched(_):
    pass


@pytest.fixture(params=[("cosine", "uniform"), ("linear", "unigram"), ("linear", "mask")], ids=str)
def noise(request):
    return noise_of(*request.param)


def transition(noise, s, t):
    """Row y_s, column y_t: the product of Eq. 3's matrices."""
    product = identity = torch.eye(K, dtype=torch.float64)
    for step in range(s + 1, t + 1):
        alpha = noise.alpha_bar[step] / noise.alpha_bar[step - 1]
        product = product @ (alpha * identity + (1 - alpha) * noise.prior)
    return product


def bayes(noise, clean, noisy, s, t):
    """q(y_s | y_t, y_0) by enumeration; `clean` is a distribution over y_0."""
    joint = (clean @ transition(noise, 0, s)) * transition(noise, s, t)[:, noisy]
    return joint / joint.sum()


def theta(noise, clean, noisy, t):
    """Eq. 5 to 7 as the paper writes them, over [positions, K]."""
    alpha_bar = noise.alpha_bar[t - 1, None]
    alpha = noise.alpha_bar[t, None] / alpha_bar
    left = alpha * one_hot(noisy, len(noise.prior)) + (1 - alpha) * noise.prior[noisy, None]
    product = left * (alpha_bar * clean + (1 - alpha_bar) * noise.prior)
    return product / product.sum(1, keepdim=True)


def dense_loss(noise, logits, clean, noisy, t):
    true = theta(noise, one_hot(clean, logits.shape[1]), noisy, t.clamp(min=2))
    model = theta(noise, logits.softmax(1), noisy, t.clamp(min=2))
    kl = (torch.xlogy(true, true) - true * model.masked_fill(true == 0, 1).log()).sum(1)
    return torch.where(t == 1, -logits.log_softmax(1)[torch.arange(len(t)), clean], kl)


def one_hot(tokens, size=K):
    return torch.eye(size, dtype=torch.float64)[tokens]


def assert_frequencies(tokens, expected):
    found = torch.bincount(tokens.flatten(), minlength=len(expected)) / tokens.numel()
    deviation = (expected * (1 - expected) / tokens.numel()).clamp(min=0).sqrt()
    assert ((found - expected).abs() <= 4.5 * deviation + 1e-7).all(), (found, expected)


def test_cosine_schedule_takes_the_root_of_each_alpha():
    def curve(t):
        return math.cos((t / 1000 + 0.008) / 1.008 * math.pi / 2) ** 2

    alpha_bar = cosine(1000)
    for t in (0, 1, 400, 999):
        assert alpha_bar[t].item() == pytest.approx(math.sqrt(curve(t) / curve(0)))
    assert 0 < alpha_bar[1000] < 1e-4


@pytest.mark.parametrize("t", [1, 2, 7, T])
def test_eq_4_is_the_product_of_eq_3(noise, t):
    product = transition(noise, 0, t)
    alpha_bar = noise.alpha_bar[t]
    torch.testing.assert_close(
        product, alpha_bar * torch.eye(K).double() + (1 - alpha_bar) * noise.prior
    )
    noisy, _ = noise.corrupt(torch.full((N, 2), 4), torch.full((N,), t), DRAWS)
    assert_frequencies(noisy, product[4])


def test_posterior_is_bayes_rule(noise):
    for t in range(1, T + 1):
        for clean, noisy in transition(noise, 0, t).nonzero():
            paper = theta(noise, one_hot(clean[None]), noisy[None], torch.tensor([t]))[0]
            torch.testing.assert_close(paper, bayes(noise, one_hot(clean), noisy, t - 1, t))


def loss_case(noise, positions, scale):
    generator = torch.Generator().manual_seed(0)
    size = len(noise.prior)
    logits = scale * torch.randn(positions, size, dtype=torch.float64, generator=generator)
    clean = torch.randint(MASK + 1, size, (positions,), generator=generator)
    t = torch.randint(1, noise.timesteps + 1, (positions,), generator=generator)
    t[:3] = torch.tensor([1, 2, noise.timesteps])
    noisy, _ = noise.corrupt(clean[:, None], t, Draws(torch.arange(positions)))
    return logits.requires_grad_(), clean, noisy[:, 0], t


def test_closed_form_equals_dense_loss_in_value_and_gradient(noise):
    logits, *rest = loss_case(noise, 500, 3)
    closed, dense = bound_terms(noise, logits, *rest)[0], dense_loss(noise, logits, *rest)
    torch.testing.assert_close(closed, dense, rtol=1e-10, atol=1e-12)
    weights = torch.linspace(0.5, 2, 500).double()
    gradients = [torch.autograd.grad(loss @ weights, logits)[0] for loss in (closed, dense)]
    torch.testing.assert_close(*gradients, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("scale", [0.1, 3, 40])
def test_closed_form_holds_in_float32_at_the_papers_size(scale):
    noise = noise_of("cosine", "uniform", 1000, 4096)
    logits, *rest = loss_case(noise, 100, scale)
    closed, dense = bound_terms(noise, logits.float(), *rest)[0], dense_loss(noise, logits, *rest)
    torch.testing.assert_close(closed.double(), dense, rtol=1e-4, atol=1e-8)
    gradients = [torch.autograd.grad(loss.sum(), logits)[0] for loss in (closed, dense)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-7)


def test_auxiliary_cross_entropy_adds_to_the_bound(noise):
    logits, clean, noisy, t = loss_case(noise, 50, 2)
    cross_entropy = -logits.log_softmax(1)[torch.arange(50), clean]
    expected = T * dense_loss(noise, logits, clean, noisy, t) + 0.3 * cross_entropy
    torch.testing.assert_close(bound(noise, logits, clean, noisy, t, 0.3), expected)


def test_the_unigram_is_of_all_languages_and_leaves_no_token_out():
    found = noise_of("linear", "unigram", counts=torch.tensor([[0, 3, 0], [0, 1, 3]])).prior
    assert found.tolist() == pytest.approx([0.1, 0.5, 0.4])


@pytest.mark.parametrize("step", [1, 2, 7, T])
def test_a_learned_prior_gets_the_gradient_of_the_enumerated_bound(step):
    torch.manual_seed(0)
    weights = (0.1 * torch.randn(K, dtype=torch.float64)).requires_grad_()
    noise = noise_of("cosine", "learned")
    noise.learned = lambda: learned_prior(weights)
    # Every y_t of a sentence of two tokens, and a denoiser that looks at both.
    noisy = torch.cartesian_prod(torch.arange(K), torch.arange(K))
    clean, t = torch.tensor([4, 1]).expand_as(noisy), torch.full((len(noisy),), step)
    flat = torch.randn(2 * len(t), K).double(), clean.flatten(), noisy.flatten(), t.repeat(2)
    probabilities = transition(noise, 0, step)[clean, noisy].prod(1)
    exact = probabilities @ (T * dense_loss(noise, *flat)).view(-1, 2).sum(1)

    losses = bound(noise, *flat, 0.0).view(-1, 2).sum(1)
    score_function = ScoreFunction(T)
    score_function.baseline.normal_()
    log_probabilities = noise.log_probability(clean, noisy, t).sum(1)
    estimate = probabilities.detach() @ (
        losses + score_function(losses, log_probabilities, 2 + 0 * t, t)
    )
    torch.testing.assert_close(estimate, exact)
    torch.testing.assert_close(*(torch.autograd.grad(each, weights) for each in (estimate, exact)))


@pytest.mark.parametrize(("s", "t"), [(1, 2), (6, 7), (11, 12), (3, 9), (0, 4)])
@pytest.mark.parametrize("certain", [False, True])
def test_reverse_step_has_the_posteriors_frequencies(noise, s, t, certain):
    belief = one_hot(4) if certain else torch.tensor([0.05, 0.1, 0, 0.15, 0.4, 0.3]).double()
    predicted = torch.full((N, 1), 4) if certain else belief.expand(N, 1, K)
    for noisy in (MASK, 4):
        if (belief @ transition(noise, 0, t))[noisy] > 0:
            drawn = noise.reverse(torch.full((N, 1), noisy), predicted, t, s, DRAWS)
            assert_frequencies(drawn, bayes(noise, belief, noisy, s, t))


@pytest.mark.parametrize(("steps", "temperature"), [(T, 1.0), (4, 1.0), (3, 0.5), (1, 2.0)])
def test_whole_sampler_follows_the_chain_of_posteriors(steps, temperature):
    noise = noise_of("cosine", "uniform")
    table = torch.randn(T + 1, K, K, generator=torch.Generator().manual_seed(1)).double()
    expected = noise.prior
    for t in range(T, 0, -T // steps):
        beliefs = (table[t] / temperature).softmax(1)
        rows = [bayes(noise, beliefs[y], y, t - T // steps, t) for y in range(K)]
        expected = expected @ (beliefs if t == 1 else torch.stack(rows))

    def predict(noisy, t, wanted):
        return table[t[:, None], noisy][wanted]

    present = torch.ones(N, 1, dtype=torch.bool)
    assert_frequencies(
        sample_posterior(believer(predict, temperature), noise, present, DRAWS, steps, unwatched),
        expected,
    )


def masks_seen(sureness, steps, pace, apart):
    """By sentence and step, the masked positions. `sureness` is the logit of each one's token."""
    noise, sureness = noise_of("linear", "mask"), torch.tensor(sureness).float()
    seen = []

    def predict(noisy, t, wanted):
        seen.append([row.nonzero()[:, 0].tolist() for row in noisy == MASK])
        return sureness[wanted][:, None] * one_hot(4).float()

    present, draws = sureness > 0, Draws(torch.arange(len(sureness)))
    tokens, sums = sample_by_confidence(
        guesser(predict, torch.arange(K), 0), noise, present, draws, steps, unwatched, pace, apart
    )
    assert torch.equal(tokens, present * 4)
    probabilities = sureness.exp() / (sureness.exp() + K - 1)
    torch.testing.assert_close(sums, (probabilities.log() * present).sum(1))
    return [list(each) for each in zip(*seen, strict=True)]


def test_confidence_sampler_noises_the_least_confident_again():
    sureness = [[3, 9, 1, 7, 5, 2, 8, 4, 6, 10], [2, 1, 3, 0, 0, 0, 0, 0, 0, 0]]
    # cos(π/8), cos(π/4) and cos(3π/8) of 10 tokens are 9, 7 and 3; of 3 they are 2, 2 and 1.
    assert masks_seen(sureness, 4, "cosine", False) == [
        [[*range(10)], [*range(9)], [0, 2, 3, 4, 5, 7, 8], [0, 2, 5]],
        [[0, 1, 2], [0, 1], [0, 1], [1]],
    ]
    assert masks_seen(sureness, 4, "linear", False) == [
        [[*range(10)], [0, 2, 3, 4, 5, 7, 8], [0, 2, 4, 5, 7], [2, 5]],
        [[0, 1, 2], [0, 1], [1], []],
    ]


def test_a_token_waits_for_a_surer_neighbour():
    sureness = [[7, 6, 5, 1, 2, 3]]
    assert masks_seen(sureness, 3, "linear", False)[0][1:] == [[2, 3, 4, 5], [3, 4]]
    assert masks_seen(sureness, 3, "linear", True)[0][1:] == [[1, 2, 3, 4], [2, 3]]


def test_importance_sampling_follows_the_root_of_the_mean_square_and_is_unbiased():
    sampler = TimeSampler(4, importance=True)
    times, losses = torch.arange(1, 5), torch.tensor([8.0, 4, 2, 2])
    for _ in range(10):
        t, weights = sampler.draw(DRAWS)
        assert_frequencies(t - 1, torch.full((4,), 0.25))
        assert (weights == 1).all()
        sampler.update(**sampler.statistics(times, losses))
    t, weights = sampler.draw(DRAWS)
    assert_frequencies(t - 1, (losses + 0.04) / (losses + 0.04).sum())
    assert (weights * losses[t - 1]).mean().item() == pytest.approx(4, rel=1e-3)
