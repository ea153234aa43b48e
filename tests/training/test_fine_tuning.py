import shutil

import pytest
import torch

import denoisemt
from bare import is_unsupervised, monolingual_job, pair_job, trainer_for
from denoisemt import InputError
from denoisemt.runs.job import load_job
from denoisemt.runs.record import save_config
from denoisemt.training.worker import state_digest
from denoisemt.translation.model_folder import TrainedModel

GERMAN = "".join(f"Der Satz {n} ist neu.\n" for n in range(12)).encode()
ENGLISH = "".join(f"Sentence {n} is new!\n" for n in range(12)).encode()


def tuning_job(folder, run, recipe="reparameterised", overrides=None):
    """Only data, and where to start."""
    make = monolingual_job if is_unsupervised(recipe) else pair_job
    job = make(folder, GERMAN, ENGLISH)
    del job["method"]
    settings = {"train.init_from": run, "train.steps": 4, "train.warmup_steps": 0}
    return load_job(job, settings | (overrides or {}))


def test_it_starts_as_the_trained_model_and_resumes_exactly(tmp_path, trained, recipe):
    origin = TrainedModel.load(trained[recipe] / "model", torch.device("cpu"))
    job = tuning_job(tmp_path / "a", trained[recipe], recipe)
    trainer = trainer_for(job)
    assert (job.method, job.decode) == (origin.settings, origin.decode)
    assert trainer.corpus.vocabulary.tokenizer.to_str() == origin.vocabulary.tokenizer.to_str()
    before = origin.method.network
    network, started = trainer.method.network, state_digest(trainer.method.network)
    if is_unsupervised(recipe):
        assert trainer.method.iteration == 2
        assert len(network.embeddings.weight) > len(before.embeddings.weight)
        for language in (0, 1):
            # Each token that the language had is still read as it was.
            tokens, tags = origin.token_counts[language].nonzero().T, torch.tensor([3 + language])
            ours, theirs = (each.eval().encode(tokens, tags) for each in (network, before))
            assert torch.equal(ours.states, theirs.states)
        network.train()
    else:
        assert started == state_digest(before)
    trainer.run()
    assert state_digest(network) != started

    other = tuning_job(tmp_path / "b", trained[recipe], recipe, {"train.checkpoint_every": 1})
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
    assert (answer[:9], answer[-8:]) == ("Sentence ", " is new!")
    assert translator.languages == ("de", "en", "fr")
    model = TrainedModel.load(job.folder / "model", torch.device("cpu"))
    assert [model.is_zero_shot(*pair) for pair in (("fr", "en"), ("de", "fr"))] == [False, True]
    assert load_job(job.folder / "config.yaml") == job
    with pytest.raises(InputError, match="origin is neither a run folder nor a model folder"):
        job.prepare()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"method.heads": 2}, "method.heads is 4, not 2"),
        ({"method.name": "autoregressive"}, "a model of method.name=diffusion"),
        ({"data.parallel.0.languages": ["it", "en"]}, "knows de, en, fr, and .* cannot add it"),
    ],
)
def test_a_job_that_does_not_fit_the_model_is_refused(tmp_path, trained, overrides, message):
    with pytest.raises(InputError, match=message):
        tuning_job(tmp_path, trained["reparameterised"], overrides=overrides)
