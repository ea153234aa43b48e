from dataclasses import replace

import torch

from bare import small_vocabulary
from denoisemt.data.batch import Batch
from denoisemt.models.autoregressive import Autoregressive, AutoregressiveSettings
from denoisemt.models.layers.search import SearchSettings

BATCH = Batch.collate([(0, (0, 1), [7, 8, 9, 5], [6, 7]), (0, (1, 0), [6, 11], [9])], "cpu")


def copying_model():
    torch.manual_seed(0)
    settings = AutoregressiveSettings(width=16, layers=2, max_length=6, copy_source=True)
    vocabulary = small_vocabulary("[PAD] [UNK] [MASK] <de> <en> a b c d e f g")
    return Autoregressive(settings, vocabulary, torch.ones(2, 12)).eval()


def test_the_head_adds_a_gated_mean_of_the_embeddings_of_the_source_without_its_padding():
    network = copying_model().network
    head, source, states = network.copy, network.encode(BATCH), torch.randn(2, 3, 16)
    found = head(states, network.contexts(BATCH, source)[-1])[1]
    weights = (head.query(states[1]) @ head.key(source.states[1, :4]).T / 4).softmax(1)
    copied = weights @ network.embedding[[4, 3, 6, 11]]
    torch.testing.assert_close(found, states[1] + 4 * head.gate(states[1]).sigmoid() * copied)


def test_greedy_search_writes_what_a_whole_pass_predicts():
    model = copying_model()
    network, written = model.network, model.translate(BATCH, SearchSettings())
    batch, languages = replace(BATCH, target=written), BATCH.languages[:, 1]
    inputs = torch.cat([network.tags[languages, None], written[:, :-1]], dim=1)
    source = network.encode(batch)
    embedded = network.embed(inputs, source.present.sum(1))
    contexts = network.contexts(batch, source)
    states = network.copied(network.decoder(embedded, None, source=contexts), contexts)
    logits = network.output_layer().without(network.is_control)(states, languages[:, None])
    assert written.all()
    assert torch.equal(logits.argmax(2), written)
