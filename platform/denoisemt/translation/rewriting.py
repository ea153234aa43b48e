"""Letting a model write again around terms that were forced into its translation."""

from collections.abc import Sequence

from denoisemt.data.batch import Batch
from denoisemt.translation.batches import Runner
from denoisemt.translation.searching import well_formed
from denoisemt.translation.sentences import Sentence
from denoisemt.translation.slots import Filled, find_again
from denoisemt.translation.words import covered, word_ranges

NEIGHBOURS = 1  # the words on each side of a term that are written again


def rewrite(runner: Runner, items: Sequence[tuple[Sentence, Filled]]) -> list[Filled]:
    """The other tokens are held fixed. A model that cannot write around them changes nothing."""
    vocabulary, tasks = runner.target_vocabulary, {}
    for index, (sentence, filled) in enumerate(items):
        forced = [each for each in filled.forced if sentence.slots[each].kind == "term"]
        if not forced or not vocabulary.lossless:
            continue
        words, encoding = word_ranges(filled.text), vocabulary.tokenizer.encode(filled.text)
        runs = [covered(words, place) for place in filled.places]
        near = {i for n in forced for i in range(runs[n][0] - NEIGHBOURS, runs[n][1] + NEIGHBOURS)}
        near -= {i for run in runs for i in range(*run)}
        counts = runner.model.token_counts[runner.leg[1], encoding.ids].tolist()
        masked = tuple(
            vocabulary.mask if count and near >= {*range(*covered(words, at))} else token
            for token, count, at in zip(encoding.ids, counts, encoding.offsets, strict=True)
        )
        (source,) = runner.source_vocabulary.encode([sentence.text])
        if vocabulary.mask in masked and max(len(source), len(masked)) <= runner.max_length:
            tasks[index] = tuple(source), masked

    def work(batch: Batch) -> list[list[int]]:
        free = batch.target == vocabulary.mask
        rows: list[list[int]] = runner.model.rewrite(batch, free, runner.trained.decode).tolist()
        return rows

    results, written = [filled for _, filled in items], runner.run(work, tasks.values())
    for index, pair in tasks.items():
        text = well_formed(vocabulary.decode(written[pair]), items[index][1].text)
        if vocabulary.mask not in written[pair] and (places := find_again(items[index][0], text)):
            results[index] = Filled(text, places, results[index].forced)
    return results
