"""A translation may be as long as those of the training text, and one that is cut says so."""

import re
from dataclasses import asdict

import pytest
import torch
from safetensors.torch import load_file, save_file

import denoisemt
from bare import trainer_for
from denoisemt.translation.batches import Runner
from denoisemt.translation.model_folder import ModelFolder
from denoisemt.translation.translator import Translator
from tiny import STORED, job_for

SHORT = ["Fernweh", "Schnapsidee", "Kopfkino"]
LONG = [
    "the wish to be far away from home in some place that you have never seen before now",
    "a plan so silly that nobody could think of it without having had several strong drinks first",
    "pictures which run through your mind like a film although nothing has really happened yet",
]


@pytest.mark.parametrize(
    "method",
    [
        {"method.name": "autoregressive"},
        {"method.noise": "deletion"},
        {"method.length": "predicted"},
        {"method.length": "aligned", "train.steps": 250},
    ],
    ids=["autoregressive", "spans", "masks", "aligned"],
)
def test_a_translation_many_times_as_long_as_its_source_is_whole(tmp_path, method, caplog):
    settings = {"train.steps": 70, "train.learning_rate": 0.01, "method.dropout": 0} | method
    job = job_for(tmp_path, SHORT, LONG, settings | {"data.parallel.0.one_way": True})
    trainer_for(job).run()
    found = denoisemt.load(job.folder).nbest(SHORT, "de", "en")
    assert [each.text for each in found] == LONG
    assert not any(each.truncated for each in found)
    assert "length limit" not in caplog.text

    if method.get("method.length") == "aligned":  # No earlier release had this model.
        return
    weights = load_file(path := job.folder / "model/model.safetensors")
    del weights["length_ratios"]  # as an earlier release stored it
    save_file(weights, path)
    assert denoisemt.load(job.folder).translate(SHORT, "de", "en") == LONG


def test_each_direction_has_its_ratios_and_fine_tuning_keeps_the_largest(tmp_path):
    sources = [" ".join("a" * n) for n in (5, 10, 15)]
    targets = [" ".join("b" * n) for n in (20, 65, 35)]
    first = job_for(tmp_path / "first", sources, targets, {"train.steps": 1})
    trainer_for(first).run()
    ways, ten = torch.tensor([[0, 1], [1, 0]]), torch.tensor([12, 12])
    lengths = ModelFolder.find(first.folder).load("cpu").model.lengths
    assert lengths.typical(ways, ten).tolist() == [48, 3]
    assert lengths.largest(ways, ten).tolist() == [75, 6]
    assert lengths.limit(ways, ten).tolist() == [90, 30]

    even = [each.replace("a", "b") for each in sources]
    second = job_for(tmp_path / "second", sources, even, {"train.init_from": first.folder})
    lengths = trainer_for(second).trained.model.lengths
    assert lengths.typical(ways, ten).tolist() == [12, 12]
    assert lengths.largest(ways, ten).tolist() == [75, 13]


def test_a_source_whose_translation_would_not_fit_is_split(tmp_path):
    settings = {"method.name": "autoregressive", "method.max_length": 20, "train.steps": 60}
    sources, targets = ([" ".join(word * n) for n in (1, 2, 3, 4)] for word in ("a", "bcde"))
    job = job_for(tmp_path, sources, targets, settings | {"train.learning_rate": 0.01})
    trainer_for(job).run()
    (found,) = denoisemt.load(job.folder).nbest([" ".join("a" * 9)], "de", "en")
    assert (found.text, found.truncated) == (" ".join("bcde" * 9), False)


def test_a_measured_ratio_of_one_leaves_room_in_each_piece(tmp_path):
    job = job_for(tmp_path, ["a a", "a"], ["b b", "b"], {"train.steps": 1})
    trainer_for(job).run()
    runner = Runner(ModelFolder.find(job.folder).load("cpu"), (0, 1), 1)
    assert runner.typical_ratio == 1
    assert runner.room([5] * 999) == 0.75 * runner.max_length


@pytest.mark.parametrize("name", ["autoregressive", "unsupervised", "diffusion"])
@pytest.mark.parametrize("count", [1, 2])
def test_a_line_that_reaches_the_limit_is_named_and_marked(name, count, caplog):
    trained = ModelFolder.find(STORED / name).load("cpu")
    line = (STORED / "text/test.de").read_text(encoding="utf-8").splitlines()[0]
    assert not Translator(trained).nbest([line], "de", "en", count)[0].truncated
    trained.model.lengths.max_length = 3
    found = Translator(trained).nbest(["", line, "42"], "de", "en", count)
    assert [asdict(each)["truncated"] for each in found] == [False, True, False]
    Translator(trained).translate([line], "de", "en")
    assert re.findall("cut at the length limit: (.*)", caplog.text) == ["line 2", "line 1"]


def test_a_span_that_reaches_its_limit_marks_the_line(tmp_path):
    job = job_for(tmp_path, LONG, LONG[::-1], {"method.noise": "deletion", "decode.steps": 4})
    trained = trainer_for(job).trained
    for bias, truncated in ((99, False), (-99, True)):
        trained.model.eval().network.output_bias.data[0] = bias  # for ending a span
        assert Translator(trained).nbest(LONG[:1], "de", "en")[0].truncated == truncated
