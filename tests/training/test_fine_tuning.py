import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import denoisemt
from bare import is_unsupervised, monolingual_job, pair_job, trainer_for
from denoisemt import InputError
from denoisemt.data.batch import Batch
from denoisemt.runs.job import load_job
from denoisemt.runs.record import save_config
from denoisemt.training import checkpoints
from denoisemt.training.fine_tuning import extend_counts
from denoisemt.training.worker import state_digest
from denoisemt.translation.decoding import translate_lines
from denoisemt.translation.model_folder import ModelFolder

GERMAN = "".join(f"Der Satz {n} ist neu.\n" for n in range(12)).encode()
ENGLISH = "".join(f"Sentence {n} is new!\n" for n in range(12)).encode()
STORED = Path(__file__).parents[1] / "stored/1"


def tuning_job(folder, run, recipe="aligned", overrides=None, text=(GERMAN, ENGLISH)):
    """Only data, and where to start."""
    make = monolingual_job if is_unsupervised(recipe) else pair_job
    job = make(folder, *text)
    del job["method"]
    settings = {"train.init_from": run, "train.steps": 4, "train.warmup_steps": 0}
    return load_job(job, settings | (overrides or {}))


def test_it_starts_as_the_trained_model_and_resumes_exactly(tmp_path, trained, recipe):
    origin = ModelFolder.find(trained[recipe]).load("cpu")
    # Word pieces would be added for digits and for "!", which the model has never seen.
    known = bytes.maketrans(b"0123456789!", b"adeinrstuz.")
    text = GERMAN.translate(known), ENGLISH.translate(known)
    job = tuning_job(tmp_path / "a", trained[recipe], recipe, text=text)
    trainer = trainer_for(job)
    assert (asdict(job.method), job.decode) == (origin.config.method, origin.decode)
    assert trainer.corpus.vocabulary.tokenizer.to_str() == origin.vocabulary.tokenizer.to_str()
    before = origin.model.network
    network = trainer.method.model.network
    started = state_digest(network)
    if is_unsupervised(recipe):
        assert trainer.method.tasks["cd"].steps == job.method.iteration_steps
    if recipe == "adversarial":
        assert len(network.embeddings.weight) > len(before.embeddings.weight)
        for language in (0, 1):
            # Each token that the language had is still read as it was.
            tokens = origin.model.token_counts[language].nonzero()[:, 0].tolist()
            batch = Batch.collate([(0, (language, language), tokens, [])], "cpu")
            ours, theirs = (x.eval().encode(batch) for x in (trainer.method.model, origin.model))
            assert torch.equal(ours.states, theirs.states)
        trainer.method.train()
    else:
        assert started == state_digest(before)
    trainer.run()
    assert state_digest(network) != started

    other = tuning_job(tmp_path / "b", trained[recipe], recipe, {"train.checkpoint_every": 1}, text)
    trainer_for(other).advance()
    resumed = trainer_for(other)
    resumed.run()
    assert state_digest(resumed.method) == state_digest(trainer.method)


def test_it_learns_the_new_text_and_outlives_its_origin(tmp_path, trained):
    origin = shutil.copytree(trained["autoregressive"] / "model", tmp_path / "origin")
    job = tuning_job(tmp_path, origin, overrides={"train.steps": 60, "method.dropout": 0})
    trainer_for(job).run()
    save_config(job)
    shutil.rmtree(origin)

    translator = denoisemt.load(job.folder)
    (answer,) = translator.translate(["Der Satz 3 ist neu."], "DE-at", "en_GB")
    # Sixty steps do not teach it to copy the number, so the translator puts that in.
    assert answer.count("3") == 1
    rest = answer.replace("3", "").strip()
    assert (rest[:9], rest[-8:]) == ("Sentence ", " is new!")
    assert translator.languages == ("de", "en", "fr")
    model = ModelFolder.find(job.folder).load("cpu")
    assert [model.is_zero_shot(*pair) for pair in (("fr", "en"), ("de", "fr"))] == [False, True]
    assert load_job(job.folder / "config.yaml") == job
    assert trainer_for(job).finished
    with pytest.raises(InputError, match="origin is neither a run folder nor a model folder"):
        tuning_job(tmp_path / "new", origin, overrides={"method.name": "autoregressive"}).prepare()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"method.heads": 2}, "method.heads is 4, not 2"),
        ({"method.name": "autoregressive"}, "a model of method.name=diffusion"),
        ({"method.encoder_tags": False}, "method.encoder_tags is True, not False"),
    ],
)
def test_a_job_that_does_not_fit_the_model_is_refused(tmp_path, trained, overrides, message):
    with pytest.raises(InputError, match=message):
        tuning_job(tmp_path, trained["aligned"], overrides=overrides)


def skewed_job(folder, name):
    """Fine-tune a stored model on many copies of one pair that it has already seen."""
    sides = [(STORED / f"text/train.{x}").read_bytes().splitlines(True)[0] for x in ("de", "en")]
    job = pair_job(folder, *(side * 3000 for side in sides))
    del job["method"]
    settings = {"data.drop_duplicates": False, "data.hold_out": 0, "train.steps": 1}
    return load_job(job, settings | {"train.init_from": STORED / name})


@pytest.mark.parametrize("name", ["diffusion", "autoregressive"])
def test_at_step_0_it_translates_as_its_parent_does(tmp_path, name):
    lines = (STORED / "text/train.de").read_text(encoding="utf-8").splitlines()[:40]
    trained = trainer_for(skewed_job(tmp_path, name)).trained
    trained.model.eval()
    expected = denoisemt.load(STORED / name).translate(lines, "de", "en")
    assert translate_lines(trained, lines, "de", "en") == expected


def test_new_tokens_are_added_on_the_parents_scale():
    parent, new = torch.tensor([[6, 4, 0, 0, 0]]), torch.tensor([[100, 0, 699, 200, 1]])
    assert extend_counts(parent, new).tolist() == [[6, 4, 6, 2, 1]]


def test_a_stored_run_that_summed_the_counts_resumes_with_them(tmp_path):
    job = skewed_job(tmp_path, "autoregressive")
    save_config(job)
    trainer = trainer_for(job)
    trainer.run()
    parent = trainer.method.model.token_counts
    assert torch.equal(trainer_for(job).method.model.token_counts, parent)

    (path,) = checkpoints.listed(job.folder)
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    progress = json.loads(metadata["progress"])
    del progress["sums_token_counts"]
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    save_file(tensors, path, metadata | {"progress": json.dumps(progress)})
    summed = parent + torch.from_numpy(trainer.corpus.token_counts())
    assert torch.equal(trainer_for(job).method.model.token_counts, summed)
