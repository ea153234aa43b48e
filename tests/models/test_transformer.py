"""The network that diffusion and the autoregressive model share, against plain forms."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from bare import first_batch, small_job, small_vocabulary, trainer_for
from denoisemt.data.batch import Batch
from denoisemt.data.vocabulary import PAD
from denoisemt.models.base import IMPOSSIBLE
from denoisemt.models.layers.copying import CopyingEncoderDecoder
from denoisemt.models.layers.encoder_decoder import EncoderDecoderSettings, Predictions
from denoisemt.models.layers.positions import RelativePositions, sinusoid
from denoisemt.models.layers.search import SearchSettings
from denoisemt.models.layers.transformer import Attention

SOURCE = Batch.collate([(0, (0, 1), [7, 8, 9, 5], []), (0, (1, 0), [6, 11], [])], "cpu")
TARGET = torch.tensor([[4, 9, 8, 7, 6], [3, 5, 10, 11, 5]])
SIZES = torch.tensor([6, 4])
COUNTS = torch.tensor([[0, 0, 0, 0, 0, 9, 0, 0, 1, 0, 2, 4], [0, 0, 0, 0, 0, 0, 3, 1, 7, 2, 0, 1]])


@pytest.fixture(params=[True, False], ids=["convolution", "plain"])
def network(request):
    torch.manual_seed(0)
    settings = EncoderDecoderSettings(width=16, layers=2, dropout=0.0, convolution=request.param)
    vocabulary = small_vocabulary("[PAD] [UNK] [MASK] <de> <en> a b c d e f g")
    return CopyingEncoderDecoder(settings, vocabulary, COUNTS, copy=False)


def causal_states(network):
    contexts = network.decoder.contexts(network.encode(SOURCE))
    return network.decoder(network.embed(TARGET, SIZES), None, source=contexts), contexts


def test_the_cache_gives_the_states_of_a_whole_pass(network):
    whole, contexts = causal_states(network)
    past = ()
    for place in range(TARGET.shape[1]):
        embedded = network.embed(TARGET[:, place, None], SIZES, place)
        states, past = network.decode_step(embedded, None, contexts, past)
        torch.testing.assert_close(states[:, 0], whole[:, place])


def test_relative_positions_are_sinusoids_of_the_position_and_of_its_fraction_of_the_length():
    positions = torch.arange(6)
    own = sinusoid(positions, 8, 100).expand(2, -1, -1)
    fractions = sinusoid(32 * (positions + 0.5) / SIZES[:, None], 8, 32)
    found = RelativePositions(16)(positions, SIZES)
    torch.testing.assert_close(found, torch.cat([own, fractions], 2))


def test_padding_changes_nothing(network):
    torch.testing.assert_close(
        network.encode(SOURCE).states[1:, :4],
        network.encode(SOURCE.rows(slice(1, 2)).truncate(2)).states,
    )


def test_attention_in_bfloat16_follows_float32(network):
    with torch.autocast("cpu", torch.bfloat16):
        rough, _ = causal_states(network)
    torch.testing.assert_close(rough.float(), causal_states(network)[0], rtol=0, atol=0.03)


def one_each(states, languages, labels):
    """Return a batch of sentences, and one prediction for each."""
    batch = Batch.collate([(0, (0, each), [5], [5]) for each in languages.tolist()], "cpu")
    return batch, Predictions(states[:, None], labels[:, None], torch.ones(len(batch), 1) > 0)


def test_the_loss_is_a_smoothed_cross_entropy_over_the_targets_own_tokens(network):
    states = torch.randn(4, 16, requires_grad=True)
    languages, wanted = torch.tensor([0, 1, 1, 0]), torch.tensor([5, 8, PAD, 11])
    logits = network.output_layer()(states, languages)
    own = (COUNTS[languages] > 0) | (torch.arange(12) == PAD)
    assert torch.equal(logits.isfinite(), own)
    smoothed = 0.9 * functional.one_hot(wanted, 12) + 0.1 * own / own.sum(1, keepdim=True)
    plain = -(smoothed * logits.log_softmax(1).masked_fill(~own, 0)).sum(1)
    fused = network.cross_entropy(*one_each(states, languages, wanted), 0.1)
    torch.testing.assert_close(fused, plain)
    inputs = states, network.embedding, network.output_bias
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), inputs) for x in (fused, plain)))


@pytest.mark.parametrize("languages", [[1, 1, 1], [0, 1, 0]])
def test_a_log_probability_is_the_negative_of_the_unsmoothed_loss(network, languages):
    given = one_each(torch.randn(3, 16), torch.tensor(languages), torch.tensor([8, PAD, 10]))
    expected = -network.cross_entropy(*given, smoothing=0)
    expected[2] = IMPOSSIBLE if languages[2] else expected[2]
    torch.testing.assert_close(network.log_probabilities(*given)[:, 0], expected)


def test_a_narrowed_output_layer_leaves_out_only_what_cannot_be_written(network):
    states, languages = torch.randn(3, 16), torch.zeros(3, dtype=torch.long)
    narrow = network.output_layer(languages)
    assert narrow.tokens.tolist() == [0, 1, 2, 3, 4, 5, 8, 10, 11]
    whole = network.output_layer()(states, languages).log_softmax(1)
    torch.testing.assert_close(narrow(states, languages).log_softmax(1), whole[:, narrow.tokens])


def test_a_beam_finds_sentences_that_the_training_loss_finds_likelier(root):
    overrides = {"train.steps": 60, "method.label_smoothing": 0.0}
    trainer = trainer_for(small_job(root, "beam", "autoregressive", overrides))
    trainer.run()
    model = trainer.method.model.eval()
    batch = first_batch(trainer)
    losses = []
    for beam in (1, 8):
        written = model.translate(batch, SearchSettings(beam, length_penalty=0.0))
        losses.append(model.loss(replace(batch, target=written), model.encode(batch)).total.sum())
    assert losses[1] < losses[0]


def test_attention_on_an_accelerator_leaves_out_cudnn_which_plans_for_each_shape():
    enabled = []

    class Spy(TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), keywords=None):
            if function is functional.scaled_dot_product_attention:
                enabled.append(torch.backends.cuda.cudnn_sdp_enabled())
            return function(*arguments, **keywords or {})

    attention, states = Attention(16, 2).to("meta"), torch.empty(2, 5, 16, device="meta")
    with Spy():
        attention(states, attention.context(states, None))
    assert enabled == [False]
    assert torch.backends.cuda.cudnn_sdp_enabled()
