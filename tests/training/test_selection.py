"""Choosing a model, stopping when it stalls, and averaging its weights."""

import shutil

import pytest
import torch
from torch.nn import functional

import denoisemt
from bare import records, small_job, trainer_for
from denoisemt import InputError
from denoisemt.data.batch import Batch, Example
from denoisemt.evaluation.scoring import Scorer
from denoisemt.runs.record import RunRecord, save_config
from denoisemt.training import checkpoints
from denoisemt.training.worker import state_digest
from denoisemt.translation.model_folder import ModelFolder

CPU = torch.device("cpu")
EVERY_STEP = {"train.steps": 100, "train.validate_every": 1, "train.warmup_steps": 0}


def scripted(job, **curves):
    """Return a trainer whose validations give these scores in turn."""
    trainer = trainer_for(job)
    trainer.measure = lambda: {
        f"valid/{name}": curve[trainer.progress.step - 1] for name, curve in curves.items()
    }
    return trainer


@pytest.mark.parametrize(("score", "step"), [("bleu", 1), ("chrf", 2), ("loss", 3)])
def test_select_by_names_the_score_that_chooses(root, score, step):
    job = small_job(
        root, score, overrides=EVERY_STEP | {"train.steps": 4, "train.select_by": score}
    )
    trainer = scripted(job, bleu=[9, 1, 1, 1], chrf=[1, 9, 1, 1], loss=[5, 5, 2, 8])
    trainer.run()
    assert trainer.progress.best_step == step


def test_a_run_without_pairs_cannot_be_chosen_on_references(root):
    with pytest.raises(InputError, match=r"method\.criterion; leave train\.select_by out"):
        small_job(root, "refused", "unsupervised", {"train.select_by": "chrf"})


def test_patience_ends_a_run_also_across_a_resume_and_more_of_it_goes_on(root):
    bleu = [1, 2, 1, 3, 3, 2, 2, 4, 1, 1, 1, 1]
    job = small_job(root, "patient", overrides=EVERY_STEP | {"train.patience": 3})
    first = scripted(job, bleu=bleu)
    for _ in range(6):
        first.advance()
    resumed = scripted(job, bleu=bleu)
    resumed.run()
    assert (resumed.progress.step, resumed.progress.best_step) == (7, 5)
    job = small_job(root, "patient", overrides=EVERY_STEP | {"train.patience": 4})
    longer = scripted(job, bleu=bleu)
    longer.run()
    assert (longer.progress.step, longer.progress.best_step) == (12, 8)


def test_validations_in_the_warm_up_cost_no_patience(root):
    overrides = EVERY_STEP | {"train.patience": 1, "train.warmup_steps": 4}
    trainer = scripted(small_job(root, "warming", overrides=overrides), bleu=[0] * 9)
    trainer.run()
    assert trainer.progress.step == 5


def test_the_average_is_what_is_kept_and_a_checkpoint_translates_with_it(root, german):
    overrides = {"train.steps": 12, "train.averaging": 0.5, "train.checkpoint_every": 11}
    job = small_job(root, "averaged", "autoregressive", overrides | {"train.warmup_steps": 0})
    trainer, expected = trainer_for(job), []
    for step in range(1, 13):
        trainer.advance()
        latest = trainer.method.model.network.embedding.detach().clone()
        weight = min(1, 2 / step)
        expected.append(weight * latest + (1 - weight) * (expected[-1] if expected else 0))
    assert not torch.allclose(expected[-1], latest)
    newest, older = checkpoints.listed(job.folder)
    for place, weights in ((job.folder, expected[11]), (older, expected[10])):
        kept = ModelFolder.find(place).load(CPU).model.network.embedding
        torch.testing.assert_close(kept, weights)
    answers = [
        denoisemt.load(each).translate(german[:3], "de", "en") for each in (newest, job.folder)
    ]
    assert answers[0] == answers[1]


def test_scoring_a_checkpoint_spares_the_runs_own_scores(root, trained):
    job = small_job(root, "checkpointed", "autoregressive")
    shutil.copytree(trained["autoregressive"], job.folder)
    save_config(job)
    RunRecord({}, {}).save(job.folder)
    (checkpoint,) = checkpoints.listed(job.folder)
    kept = ModelFolder.find(job.folder).load(CPU).model
    assert state_digest(ModelFolder.find(checkpoint).load(CPU).model) == state_digest(kept)
    denoisemt.evaluate(checkpoint, {"data.parallel.1.valid": None}, split="valid")
    (settings,) = job.folder.glob("eval/*/settings.json")
    assert checkpoint.name in settings.read_text()
    checkpoint.write_bytes(b"cut")
    with pytest.raises(InputError, match=f"{checkpoint.name}: missing or damaged"):
        denoisemt.load(checkpoint)


def test_the_validation_loss_is_the_mean_cross_entropy_of_the_references(root, trained):
    stored = ModelFolder.find(trained["autoregressive"]).load(CPU)
    direction = small_job(root, "loss").prepare().directions("valid")[0].first(70)
    network, vocabulary, losses = stored.model.network, stored.vocabulary, []
    languages = tuple(map(vocabulary.language_index, (direction.source, direction.target)))
    for pair in zip(
        *map(vocabulary.encode, (direction.sources, direction.references)), strict=True
    ):
        batch = Batch.collate([Example(0, languages, *pair)], CPU)
        source, inputs = network.encode(batch), torch.tensor([[vocabulary.tags[1], *pair[1]]])
        embedded = network.embed(inputs, source.present.sum(1))
        contexts = network.contexts(batch, source)
        states = network.copied(network.decoder(embedded, None, source=contexts), contexts)
        logits = network.output_layer()(states[0], torch.tensor([languages[1]]))
        scores = functional.log_softmax(logits, 1)
        for row, label in zip(scores, [*pair[1], 0], strict=True):
            losses.append(-0.9 * row[label] - 0.1 * row[row.isfinite()].mean())
    found = Scorer(stored).validate([direction], {})
    assert found["valid/loss"] == pytest.approx(torch.stack(losses).mean().item(), rel=1e-4)


def test_every_recipe_logs_chrf_and_a_finite_loss(trained, recipe):
    last = records(trained[recipe], "valid/loss")[-1]
    assert 0 < last["valid/loss"] < 50
    assert 5 < last["valid/de-en/chrfpp"] != last["valid/de-en/chrf"]
