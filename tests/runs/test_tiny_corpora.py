"""The fitted defaults on corpora that are too small for the usual batch and held-out text."""

from pathlib import Path

import pytest

from bare import pair_job
from denoisemt.runs.adapting import adapted_job
from denoisemt.training.loop import draw_epoch

TEXT = Path(__file__).parents[1] / "stored/1/text"
CPU = {"cluster.workers": 1, "cluster.gpu": False}


def numbered(folder, pairs):
    sides = (b"".join(b"%b %d\n" % (word, n) for n in range(pairs)) for word in (b"Satz", b"line"))
    return pair_job(folder, *sides)


@pytest.mark.parametrize(("budget", "epochs"), [({}, 25), ({"train.max_minutes": 30}, 100)])
def test_fifty_pairs_train_for_the_manuals_epochs_in_small_batches(tmp_path, budget, epochs):
    sides = ((TEXT / f"train.{each}").read_bytes().splitlines(True)[:50] for each in ("de", "en"))
    job, _ = adapted_job(pair_job(tmp_path, *map(b"".join, sides)), CPU | budget)
    epoch = draw_epoch(job.prepare(), job.data, job.train, 1, 0)
    assert job.train.steps / len(epoch) == pytest.approx(epochs, rel=0.5)
    assert job.train.steps > 200


@pytest.mark.parametrize(
    ("pairs", "given", "held_out"), [(50, {}, 0), (500, {}, 25), (50, {"data.hold_out": 9}, 2)]
)
def test_no_model_is_chosen_on_a_handful_of_pairs(tmp_path, pairs, given, held_out):
    corpus = adapted_job(numbered(tmp_path, pairs), CPU | given)[0].prepare()
    assert sum(len(each.sources) for each in corpus.directions("valid")) == 2 * held_out
    assert len(corpus.training[0][0]) == pairs - held_out
