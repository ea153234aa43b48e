"""A frozen network, against the one that it was."""

import copy
import pickle
from pathlib import Path

import pytest
import torch

import denoisemt
from bare import small_vocabulary
from denoisemt.data.batch import Batch
from denoisemt.models.autoregressive import Autoregressive, AutoregressiveSettings
from denoisemt.models.diffusion.model import Diffusion
from denoisemt.models.diffusion.settings import DiffusionSettings
from denoisemt.models.layers.freezing import FrozenWeight, freeze
from denoisemt.models.spans.model import SpanDiffusion
from denoisemt.models.spans.settings import SpanSettings

SIZE = {"width": 16, "layers": 2, "max_length": 12}
MODELS = {
    "spans": (SpanDiffusion, SpanSettings(**SIZE)),
    "masks": (Diffusion, DiffusionSettings(noise="mask", tie_embeddings=False, **SIZE)),
    "autoregressive": (Autoregressive, AutoregressiveSettings(positions="axial", **SIZE)),
}
COUNTS = torch.tensor([[0, 0, 0, 0, 0, 9, 0, 0, 1, 0, 2, 4], [0, 0, 0, 0, 0, 0, 3, 1, 7, 2, 0, 1]])
BATCH = Batch.collate([(0, (0, 1), [7, 8, 9, 5], [6, 7]), (0, (1, 0), [6, 11], [10])], "cpu")


def plain_and_frozen(name):
    torch.manual_seed(0)
    kind, settings = MODELS[name]
    vocabulary = small_vocabulary("[PAD] [UNK] [MASK] <de> <en> a b c d e f g")
    plain = kind(settings, vocabulary, COUNTS).eval()
    frozen = copy.deepcopy(plain)
    freeze(frozen.network)
    return plain, frozen


@pytest.mark.parametrize("name", MODELS)
def test_it_translates_and_scores_as_before_in_each_language_and_after_pickling(name):
    plain, frozen = plain_and_frozen(name)
    decode = plain.DecodeSettings()
    for model in (frozen, pickle.loads(pickle.dumps(frozen))):
        torch.testing.assert_close(model.state_dict(), plain.state_dict())
        for batch in map(BATCH.rows, (slice(1), slice(1, 2), slice(2), slice(1))):
            assert torch.equal(model.translate(batch, decode), plain.translate(batch, decode))
            torch.testing.assert_close(model.score(batch), plain.score(batch))


@pytest.mark.parametrize("shape", [(0,), (1,), (3, 2), (16,), (64,), (2, 32), (7, 19)])
@pytest.mark.parametrize("gelu", [False, True])
def test_a_frozen_weight_multiplies_any_number_of_rows(shape, gelu):
    """With AVX-512, this also shows that torch still has the oneDNN operators that are used."""
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(64, 3001).requires_grad_(False), torch.randn(64, *shape)
    inputs = inputs.movedim(0, -1)
    expected = torch.nn.functional.gelu(layer(inputs)) if gelu else layer(inputs)
    torch.testing.assert_close(FrozenWeight(layer.weight)(inputs, layer.bias, gelu=gelu), expected)


def test_a_loaded_model_is_frozen():
    translator = denoisemt.load(Path(__file__).parents[1] / "stored/3ff943e/spans", device="cpu")
    assert all(each.is_inference() for each in translator._trained.model.parameters())


def test_only_a_frozen_network_keeps_its_output_layer():
    plain, frozen = (each.network for each in plain_and_frozen("spans"))
    english = torch.tensor([1])
    assert frozen.output_layer(english) is frozen.output_layer(english.repeat(3))
    with pytest.raises(RuntimeError, match="inference tensor"):
        frozen.embedding.zero_()
    with torch.inference_mode():
        assert plain.output_layer(english).weight.any()
        plain.embedding.zero_()
        assert not plain.output_layer(english).weight.any()
