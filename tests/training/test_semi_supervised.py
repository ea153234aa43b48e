"""Monolingual text beside parallel text. The contract tests cover resuming and workers."""

from collections import Counter

import pytest
import torch

from bare import first_batch, pair_job, trainer_for
from denoisemt import InputError
from denoisemt.runs.adapting import adapted_job
from denoisemt.runs.job import load_job


def lines(word, count):
    return "".join(f"{word} {n} {word}\n" for n in range(count)).encode()


def semi_job(folder, pairs, alone, language="en", **entry):
    job = pair_job(folder, lines("Satz", pairs), lines("line", pairs), valid=(b"Satz\n", b"line\n"))
    (folder / "alone").write_bytes(lines("text", alone))
    job["data"]["monolingual"] = [{"language": language, "train": "alone"} | entry]
    job["method"]["width"] = 16
    return job | {"train": {"batch_size": 1000, "steps": 4}}


def directions(batch):
    return Counter(map(tuple, batch.languages.tolist()))


@pytest.mark.parametrize(("alone", "weight", "drawn"), [(90, 1, 30), (90, 2, 60), (10, 1, 10)])
def test_an_epoch_has_every_pair_and_at_most_as_many_other_lines(tmp_path, alone, weight, drawn):
    trainer = trainer_for(load_job(semi_job(tmp_path, 30, alone, weight=weight)))
    assert directions(first_batch(trainer)) == {(0, 1): 30, (1, 0): 30, (1, 1): drawn}


@pytest.mark.parametrize("name", ["diffusion", "autoregressive"])
def test_a_back_translation_is_marked_and_its_target_is_real(tmp_path, name):
    job = load_job(
        semi_job(tmp_path, 30, 30), {"method.name": name, "data.parallel.0.one_way": True}
    )
    trainer = trainer_for(job)
    batch, method, vocabulary = first_batch(trainer), trainer.method, trainer.corpus.vocabulary
    real, made = (method.tasks[each](batch, method.model) for each in ("parallel", "monolingual"))
    # The reverse direction is trained too, or nothing could translate back.
    assert (directions(real), directions(made)) == ({(0, 1): 30, (1, 0): 30}, {(0, 1): 30})
    assert {*made.source[:, 0].tolist()} == {vocabulary.tags[0]}
    assert not torch.isin(real.source, torch.tensor(vocabulary.tags)).any()
    assert all(vocabulary.decode(each).startswith("text") for each in made.target.tolist())

    before = method(batch).tokens
    method.fraction_done = job.method.monolingual_start
    ends = 30 * (name == "autoregressive")
    assert method(batch).tokens == before + (made.target != 0).sum() + ends


@pytest.mark.parametrize("given", [{}, {"train.average_translates": False}])
def test_the_average_of_the_weights_back_translates_unless_the_job_declines(tmp_path, given):
    job, _ = adapted_job(semi_job(tmp_path, 30, 30), {"method.name": "autoregressive"} | given)
    trainer = trainer_for(job)
    batch, method = first_batch(trainer), trainer.method.eval()
    method.fraction_done = 1 - 1e-9
    before = method(batch).total
    with torch.no_grad():
        method.average.model.network.output_bias.normal_(std=50)
    assert (method(batch).total == before) == bool(given)


def test_the_model_is_chosen_on_pairs_and_the_schedule_follows_the_corpus(tmp_path):
    job, choice = adapted_job(semi_job(tmp_path, 30, 30), {"train.steps": 40, "cluster.workers": 1})
    assert choice.values["method.monolingual_start"] == 0.1
    trainer = trainer_for(job)
    trainer.step()
    trainer._validate()
    assert trainer.progress.best_bleu == trainer._validated["valid/chrf"]
    assert "valid/round_trip" not in trainer._validated


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"language": "fr"}, "is fr, but no training pairs are"),
        ({"word_list": "x"}, "word_list need"),
    ],
)
def test_text_that_cannot_be_used_is_refused(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        load_job(semi_job(tmp_path, 3, 3, **entry))
