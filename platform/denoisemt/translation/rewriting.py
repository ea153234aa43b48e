"""Letting a model write again around terms that were forced into its translation."""

from collections.abc import Sequence

from denoisemt.data.batch import Batch
from denoisemt.translation.batches import Runner
from denoisemt.translation.searching import well_formed
from denoisemt.translation.slots import Filled, find_again
from denoisemt.translation.words import covered, word_ranges

NEIGHBOURS = 1  # the words on each side of a term that are written again


def rewrite(runner: Runner, items: Sequence[Filled]) -> list[Filled]:
    """The other tokens are held fixed. A model that cannot write around them changes nothing."""
    vocabulary, tasks = runner.target_vocabulary, {}
    for index, (sentence, text, places, missed) in enumerate(items):
        forced = [each for each in missed if sentence.slots[each].kind == "term"]
        if not forced or not vocabulary.lossless:
            continue
        words, encoding = word_ranges(text), vocabulary.tokenizer.encode(text)
        runs = [covered(words, place) for place in places]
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

    results, written = [*items], runner.run(work, tasks.values())
    for index, pair in tasks.items():
        old = items[index]
        text = well_formed(vocabulary.decode(written[pair]), old.text)
        if vocabulary.mask not in written[pair] and (found := find_again(old.sentence.slots, text)):
            results[index] = old._replace(text=text, places=found)
    return results
