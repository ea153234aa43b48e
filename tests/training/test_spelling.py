"""Sharing updates by spelling, against a network that holds the n-grams' vectors itself."""

import pytest
import torch
from torch import nn

from bare import small_job, small_vocabulary
from denoisemt import InputError
from denoisemt.training.spelling import SharedSpelling, character_ngrams

VOCABULARY = small_vocabulary("[PAD] [UNK] [MASK] <de> <en> Haus haus Hauses ##haus Maus ##z")


def plain_matrix():
    """Return [tokens, n-grams], with rows of length 1 for tokens that share any n-gram."""
    spelled = [[]] * 5 + [character_ngrams(VOCABULARY, token) for token in range(5, 11)]
    ngrams = sorted({ngram for each in spelled for ngram in each})
    matrix = torch.tensor([[float(ngram in each) for ngram in ngrams] for each in spelled])
    return nn.functional.normalize(matrix[:, matrix.sum(0) > 1])


def test_the_table_moves_as_a_sum_of_own_and_ngram_vectors_would():
    torch.manual_seed(0)
    matrix, start, wanted = plain_matrix(), torch.randn(11, 4), torch.randn(11, 4)
    own, table = nn.Parameter(start.clone()), nn.Parameter(start.clone())
    ngrams = nn.Parameter(torch.zeros(matrix.shape[1], 4))
    plain = torch.optim.AdamW([own, ngrams], lr=0.1, weight_decay=0.3)
    spelling = SharedSpelling(VOCABULARY, table)
    groups = [{"params": [table]}, {"params": [spelling.update], "weight_decay": 0}]
    ours = torch.optim.AdamW(groups, lr=0.1, weight_decay=0.3)
    # Weight decay comes before the update, so it acts on the sum as on each of its terms.
    for _ in range(5):
        plain.zero_grad()
        ours.zero_grad()
        (own + matrix @ ngrams - wanted).square().sum().backward()
        (table - wanted).square().sum().backward()
        plain.step()
        spelling.step(ours)
    torch.testing.assert_close(table, own + matrix @ ngrams)


def test_a_word_is_nearer_to_its_other_forms_than_to_other_words():
    torch.manual_seed(0)
    table = nn.Parameter(torch.randn(11, 4096) / 64)
    SharedSpelling(VOCABULARY, table).initialise()
    similarity = (table @ table[5]).tolist()
    assert similarity[5] == pytest.approx(1, abs=0.1)
    assert min(similarity[6:9]) > 0.2 > 0.05 > abs(similarity[10])


def test_the_recurrent_model_refuses_it(root):
    with pytest.raises(InputError, match="share_spelling is for diffusion and autoregressive"):
        small_job(root, "refused", "adversarial", {"train.share_spelling": True})
