"""`data.parallel.N.one_way`: a corpus that is trained and scored in one direction only."""

import pytest
import torch

import denoisemt
from bare import pair_job, plan_for, records, trainer_for
from denoisemt.evaluation.results import Results
from denoisemt.runs.job import load_job
from denoisemt.training.peers import Peers
from denoisemt.training.worker import train_and_test

SIDES = [b"".join(b"%b %d\n" % (word, n) for n in range(60)) for word in (b"Satz", b"line")]
TEST = b"Satz 100\n", b"line 100\n"
SMALL = {"train.steps": 2, "method.width": 16, "method.layers": 1, "decode.steps": 1}


def one_way_job(folder, overrides=None):
    settings = SMALL | {"data.parallel.0.one_way": True} | (overrides or {})
    return load_job(pair_job(folder, *SIDES, test=TEST), settings)


@pytest.mark.parametrize(("one_way", "expected"), [(True, {(0, 1)}), (False, {(0, 1), (1, 0)})])
def test_an_epoch_holds_each_pair_once_in_each_trained_direction(tmp_path, one_way, expected):
    epoch = trainer_for(one_way_job(tmp_path, {"data.parallel.0.one_way": one_way})).epoch
    examples = [epoch.example(each) for index in range(len(epoch)) for each in epoch.batch(index)]
    assert {each.languages for each in examples} == expected
    assert len(examples) == 57 * len(expected)  # Three pairs are held out.


def test_only_that_direction_is_validated_and_tested(tmp_path):
    job = one_way_job(tmp_path)
    train_and_test(plan_for(job), Peers(torch.device("cpu")))
    (record,) = records(job.folder, "valid/bleu")
    expected = [f"valid/de-en/{score}" for score in ("bleu", "chrf", "chrfpp", "loss")]
    assert [name for name in record if "-" in name] == expected
    assert job.data.trained_directions == job.data.validated_directions == [("de", "en")]
    for rows in (
        Results.read(job.folder / "eval/test").scores,
        denoisemt.evaluate(job.folder, {"data.root": tmp_path}),
        denoisemt.evaluate(job.folder, split="valid"),
    ):
        assert [(row.direction, row.zero_shot) for row in rows] == [("de-en", False)]


def test_the_other_direction_is_zero_shot_until_fine_tuning_trains_it(tmp_path):
    first = one_way_job(tmp_path / "first")
    trainer_for(first).run()
    both = {"data.root": tmp_path / "first", "data.parallel.0.one_way": False}
    assert [row.zero_shot for row in denoisemt.evaluate(first.folder, both)] == [False, True]

    reverse = {"data.parallel.0.languages": ["en", "de"], "train.init_from": first.folder}
    trained = trainer_for(one_way_job(tmp_path / "second", reverse)).trained
    assert [trained.is_zero_shot("de", "en"), trained.is_zero_shot("en", "de")] == [False, False]
