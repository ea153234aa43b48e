import pytest
import torch
from torch import nn

from denoisemt.training.optimizers import make_optimizer, orthogonalise
from denoisemt.training.peers import Peers
from denoisemt.training.settings import TrainSettings


@pytest.mark.parametrize("columns", [24, 64])  # the wider takes a shorter way
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(columns):
    torch.manual_seed(0)
    matrices = torch.randn(3, 16, columns) * torch.tensor([1e-6, 1, 1e3])[:, None, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    inner = left.mT @ orthogonalise(matrices) @ right.mT
    values = inner.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(inner, values.diag_embed(), rtol=0, atol=1e-3)
    assert 0.65 < values.min() < values.max() < 1.25
    assert not orthogonalise(0 * matrices).any()


def test_muon_takes_the_hidden_matrices_and_leaves_the_rest_to_adamw():
    moves = {}
    for name in ("adamw", "muon"):
        torch.manual_seed(0)
        module = nn.Sequential(nn.Embedding(50, 8), nn.Linear(8, 32))
        before = [parameter.detach().clone() for parameter in module.parameters()]
        settings = TrainSettings(optimizer=name, muon_rate=0.1, weight_decay=0.0)
        optimizer = make_optimizer(module, settings, Peers(torch.device("cpu")))
        (module(torch.arange(50)) * torch.randn(50, 32)).sum().backward()
        optimizer.step()
        moves[name] = [old - new for old, new in zip(before, module.parameters(), strict=True)]
    torch.testing.assert_close(moves["muon"][::2], moves["adamw"][::2])
    left, _, right = torch.linalg.svd(module[1].weight.grad, full_matrices=False)
    assert torch.cosine_similarity(moves["muon"][1].flatten(), (left @ right).flatten(), 0) > 0.97
    assert moves["muon"][1].square().mean().sqrt().item() == pytest.approx(0.2 * 0.1, rel=0.25)
