"""How many rows of each corpus an epoch draws, and that the fitted defaults know it."""

import sys
from collections import Counter

import pytest

from denoisemt.data.epoch import POOL_BATCHES, Epoch
from denoisemt.data.size import measure_text
from denoisemt.runs.adapting import adapted_job
from denoisemt.runs.job import bundled, load_job
from denoisemt.training.loop import draw_epoch


def job_of(folder, **sizes):
    """A job with this many pairs of each language and English."""
    entries = []
    for language, size in sizes.items():
        rows = "".join(f"{language} Satz {n}\tsentence {n} of {language}\n" for n in range(size))
        (folder / f"{language}.tsv").write_text(rows)
        entries.append({"languages": [language, "en"], "train": f"{language}.tsv"})
    (folder / "alone.txt").write_text("".join(f"line {n}\n" for n in range(1000)))
    data = {"root": str(folder), "parallel": entries, "hold_out": 0}
    job = {"run": {"root": str(folder)}, "data": data, "cluster": {"workers": 1}}
    return job | {"method": {"name": "autoregressive"}}


ALONE = {"data.monolingual": [{"language": "en", "train": "alone.txt"}]}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [400, 400, 400, 400, 80, 80]),
        ({"data.parallel.1.weight": 1.5}, [400, 400, 600, 600, 80, 80]),
        ({"data.parallel.0.one_way": True}, [400, 400, 400, 80, 80]),
        ({"data.parallel.0.one_way": True} | ALONE, [400, 400, 400, 400, 80, 80, 400]),
        ({"data.balance": "true"} | ALONE, [10] * 7),
        ({"data.balance": "false"}, [400, 400, 150, 150, 10, 10]),
    ],
)
def test_the_epoch_and_its_estimate_follow_one_rule(tmp_path, settings, expected):
    job = load_job(job_of(tmp_path, de=400, fr=150, it=10), settings)
    epoch = draw_epoch(job.prepare(), job.data, job.train, 1, 0)
    drawn = Counter(each.direction for n in range(len(epoch)) for each in epoch.batch(n))
    assert [drawn[direction] for direction in sorted(drawn)] == expected
    assert measure_text(job.data, job.cache).examples == sum(expected)


def test_dropout_follows_the_epochs_that_the_papers_rule_really_gives(tmp_path):
    job, settings = job_of(tmp_path, de=20_000, fr=10), {"train.steps": 100}
    jobs = [adapted_job(job, settings | more)[0] for more in ({}, {"data.balance": True})]
    assert [each.method.dropout for each in jobs] == [0, 0.3]


def test_only_the_papers_jobs_downsample():
    for name in bundled("jobs"):
        assert load_job(name).data.balance == (True if "paper" in name else "unimax")


@pytest.mark.parametrize(("french", "denoising"), [(10, 0), (400, 0.2)])
def test_a_few_pairs_of_a_third_language_cost_the_others_no_denoising(tmp_path, french, denoising):
    job, _ = adapted_job(job_of(tmp_path, de=1000, fr=french))
    assert (job.method.denoising, job.method.encoder_tags) == (denoising, not denoising)


def test_a_batch_is_the_same_wherever_another_thread_interrupts_it(tmp_path):
    corpus = load_job(job_of(tmp_path, de=400)).prepare()
    epoch = Epoch(corpus, 1, 0, batch_size=2, balance=False, by_length=True)
    expected = epoch.batch(0)

    def interrupt(frame, *_):
        """Before each line of `batch`, read from another pool, as the prefetching thread may."""
        if frame.f_code is Epoch.batch.__code__:
            epoch.batch(POOL_BATCHES)
            return interrupt
        return None

    before = sys.gettrace()
    sys.settrace(interrupt)
    try:
        interrupted = epoch.batch(0)
    finally:
        sys.settrace(before)
    assert interrupted == expected
