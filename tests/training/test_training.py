"""The loop, without Ray."""

import shutil
from dataclasses import replace
from statistics import fmean

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import distributed, multiprocessing

import denoisemt
from bare import VARIANTS, is_unsupervised, pair_job, plan_for, records, small_job, trainer_for
from denoisemt import InputError, TrainingError
from denoisemt.data.demo.files import demo_folder
from denoisemt.runs.job import load_job
from denoisemt.training import checkpoints
from denoisemt.training.history import History
from denoisemt.training.loop import Trainer
from denoisemt.training.peers import Peers
from denoisemt.training.schedule import Progress
from denoisemt.training.settings import TrainSettings
from denoisemt.training.worker import state_digest
from denoisemt.translation.model_folder import ModelFolder

CPU = torch.device("cpu")
# About two thirds of what each small recipe reaches on the generated validation text.
LEAST_BLEU = {
    "spans": 15,
    "aligned": 15,
    "reparameterised": 15,
    "paper": 1.2,
    "autoregressive": 33,
    "unsupervised": 48,
    "adversarial": 48,
}


def few_pairs(root, count, recipe):
    """Overrides for a corpus so small that a few steps cross epochs."""
    folder = demo_folder(root / ".cache")
    names = [f"few{count}.de", f"few{count}.en"]
    for name in names:
        lines = (folder / f"train.de-en.{name[-2:]}").read_bytes().splitlines(keepends=True)
        (root / name).write_bytes(b"".join(lines[:count]))
    common = {"data.root": root, "data.drop_overlap": False}  # it validates on what it learns
    if is_unsupervised(recipe):
        return common | {
            "data.monolingual": [{"language": n[-2:], "train": n, "valid": n} for n in names],
            "data.parallel": [{"languages": ["de", "en"], "valid": names}],
            "method.iteration_steps": 5,
        }
    entry = {"languages": ["de", "en"], "train": names, "valid": names}
    if recipe == "semi-supervised":
        alone = [{"language": n[-2:], "train": n, "shard": "2/2"} for n in names]
        return common | {"data.parallel": [entry | {"shard": "1/2"}], "data.monolingual": alone}
    # The German stands in for a third language, in half of the pairs.
    halves = [entry | {"shard": "1/2"}, entry | {"shard": "2/2", "languages": ["fr", "en"]}]
    return common | {"data.parallel": halves if recipe == "zero-resource" else [entry]}


def steps_taken(plan, peers):
    """The gradients of each step, and the state after the last."""
    trainer, seen = Trainer(plan, peers), {}
    while not trainer.finished:
        trainer.advance()
        for name, parameter in trainer.method.named_parameters():
            if parameter.grad is not None:
                seen[f"gradient/{trainer.progress.step}/{name}"] = parameter.grad.clone()
    return seen | trainer.method.state_dict()


def _rank(rank, plans, store):
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    for plan in plans:
        save_file(steps_taken(plan, Peers.join(CPU)), plan.folder / f"rank-{rank}.safetensors")
    distributed.destroy_process_group()


@pytest.fixture(scope="module")
def two_workers(root, tmp_path_factory):
    # 26 examples in batches of 5: shares are uneven, and one batch misses the second worker.
    overrides = {
        "train.steps": 8,
        "train.batch_size": 5,
        "train.accumulation": 2,
        "train.learning_rate": 0.001,
    }
    plans = {
        name: plan_for(small_job(root, f"two-{name}", name, few_pairs(root, 13, name) | overrides))
        for name in VARIANTS
    }
    store = tmp_path_factory.mktemp("gloo") / "store"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        multiprocessing.spawn(_rank, (list(plans.values()), store), nprocs=2)
    return plans


@pytest.mark.parametrize("recipe", VARIANTS)
def test_one_worker_and_two_take_the_same_steps(two_workers, recipe, tmp_path):
    plan = two_workers[recipe]
    first, second = (load_file(plan.folder / f"rank-{rank}.safetensors") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    alone = replace(plan, folder=tmp_path, train=replace(plan.train, accumulation=1))
    torch.testing.assert_close(first, steps_taken(alone, Peers(CPU)), rtol=1e-3, atol=2e-6)


@pytest.mark.parametrize("recipe", VARIANTS)
def test_a_resumed_run_equals_an_unbroken_one(root, recipe):
    overrides = few_pairs(root, 50, recipe) | {
        "method.dropout": 0.1,
        "train.steps": 20,
        "train.gamma": 0.9,
        "train.checkpoint_every": 7,
        "train.validate_every": 5,
        "train.validation_lines": 16,
        "train.log_every": 1,
    }
    whole = trainer_for(small_job(root, f"whole-{recipe}", recipe, overrides))
    whole.run()
    job = small_job(root, f"broken-{recipe}", recipe, overrides)
    broken = trainer_for(job)
    for _ in range(9):
        broken.advance()
    resumed = trainer_for(job)
    batch = 7 if recipe == "plain" else 3  # its batches by tokens are smaller
    assert (resumed.progress.step, resumed.progress.batch) == (7, batch)
    resumed.run()

    assert state_digest(resumed.method) == state_digest(whole.method)
    assert replace(resumed.progress, seconds=0) == replace(whole.progress, seconds=0)
    for key in ("train/loss", "train/learning_rate", "valid/bleu"):
        curves = [
            [(r["step"], r[key]) for r in records(t.plan.folder, key)] for t in (whole, resumed)
        ]
        assert curves[0] == curves[1]
    assert len(checkpoints.listed(job.folder)) == checkpoints.KEEP


def test_a_cut_checkpoint_is_skipped_with_a_message(root, caplog):
    job = small_job(root, "cut", overrides={"train.steps": 6, "train.checkpoint_every": 2})
    trainer_for(job).run()
    newest, older = checkpoints.listed(job.folder)
    newest.write_bytes(newest.read_bytes()[: newest.stat().st_size // 2])
    assert trainer_for(job).progress.step == 4
    assert f"{newest} is damaged" in caplog.text
    older.write_bytes(b"")
    with pytest.raises(InputError, match="every checkpoint"):
        trainer_for(job)


def test_it_learns_to_read_its_source(trained, recipe):
    losses = [record["train/loss"] for record in records(trained[recipe], "train/loss")]
    assert fmean(losses[-3:]) < 0.5 * losses[0]
    plain, shuffled = (
        fmean(r.bleu for r in denoisemt.evaluate(trained[recipe], split="valid", shuffle_sources=s))
        for s in (False, True)
    )
    assert plain > 2 * shuffled > 0
    assert plain > LEAST_BLEU[recipe]


def test_the_model_folder_keeps_the_best_weights(root, trained):
    job = small_job(root, "spoilt", overrides={"train.steps": 401})
    shutil.copytree(trained["aligned"], job.folder)
    best = (job.folder / "model/model.safetensors").read_bytes()
    trainer = trainer_for(job)
    for parameter in trainer.method.parameters():
        parameter.data.normal_()
    trainer.run()
    assert records(job.folder, "valid/bleu")[-1]["valid/best_step"] == 400
    assert (job.folder / "model/model.safetensors").read_bytes() == best


def test_a_zero_shot_direction_is_logged_but_not_chosen_on(root, trained):
    valid = {"data.parallel.2.valid": ["valid.de", "valid.fr"], "train.steps": 401}
    job = small_job(root, "zero-shot", overrides=valid)
    shutil.copytree(trained["aligned"], job.folder)
    trainer_for(job).run()
    last = records(job.folder, "valid/de-fr/bleu")[-1]
    trained_only = [last[f"valid/{name}/bleu"] for name in ("de-en", "en-de", "fr-en", "en-fr")]
    assert last["valid/bleu"] == pytest.approx(fmean(trained_only))


def test_max_minutes_ends_a_run_that_has_steps_left(root):
    job = small_job(root, "timed", overrides={"train.steps": 10**9, "train.max_minutes": 0.01})
    trainer = trainer_for(job)
    trainer.run()
    assert trainer.progress.seconds >= 0.6
    assert trainer.progress.best_step == trainer.progress.step
    assert (job.folder / "model/model.safetensors").exists()


def test_the_learning_rate_rises_then_follows_whichever_end_is_nearer():
    settings = TrainSettings(steps=100, max_minutes=1, warmup_steps=10, gamma=0.5)
    assert Progress(step=0).learning_rate_factor(settings) == pytest.approx(0.1)
    assert Progress(step=50, seconds=6).learning_rate_factor(settings) == pytest.approx(0.5)
    assert Progress(step=50, seconds=45).learning_rate_factor(settings) == pytest.approx(0.25)
    level = replace(settings, decay="none")
    assert Progress(step=50, epoch=2).learning_rate_factor(level) == pytest.approx(0.25)


def test_a_loss_that_is_not_finite_stops_and_spares_the_checkpoint(root):
    job = small_job(root, "not-finite", overrides={"train.checkpoint_every": 1})
    trainer = trainer_for(job)
    trainer.advance()
    next(trainer.method.parameters()).data.fill_(float("nan"))
    with pytest.raises(TrainingError, match="loss is nan at step 2"):
        trainer.advance()
    assert all(p.isfinite().all() for p in trainer_for(job).method.parameters())


def test_with_no_validation_set_the_last_model_is_kept(tmp_path):
    overrides = {"train.steps": 4, "train.validate_every": 2, "method.width": 16}
    trainer = trainer_for(load_job(pair_job(tmp_path, b"a b\n", b"x\n"), overrides))
    trainer.run()
    assert (trainer.progress.best_step, trainer.progress.best_bleu) == (4, None)
    kept = ModelFolder.find(trainer.plan.folder).load(CPU).model
    assert state_digest(kept.network) == state_digest(trainer.method.model.network)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_bfloat16_follows_float32(root, recipe, device):
    """A few steps hardly move the loss, so each parameter's gradient is compared as well."""
    curves, gradients = [], []
    for precision, place in (("float32", "cpu"), ("bfloat16", device)):
        overrides = {"train.steps": 5, "train.log_every": 1, "train.precision": precision}
        job = small_job(root, f"{precision}-{device}-{recipe}", recipe, overrides)
        trainer = trainer_for(job, place)
        trainer.advance()
        parameters = trainer.method.model.named_parameters()
        gradients.append({name: each.grad.to(CPU, copy=True) for name, each in parameters})
        trainer.run()
        curves.append([record["train/loss"] for record in records(job.folder, "train/loss")])
    assert curves[1] != curves[0]
    assert curves[1] == pytest.approx(curves[0], rel=0.02)
    bound = 0.3 if recipe == "aligned" else 0.15  # Rounding moves some tokens to another place.
    for name, exact in gradients[0].items():
        assert (gradients[1][name] - exact).norm() < bound * exact.norm(), name


@pytest.mark.slow
def test_under_a_tenth_of_a_batch_of_real_text_is_padding(root, real_data):
    places = {"run.root": root, "data.root": real_data / "multi30k", "method.width": 16}
    trainer = trainer_for(load_job("multi30k-diffusion", places))
    batches = [trainer.passes(index)[0][0] for index in range(100)]
    tokens = torch.cat([side.flatten() for each in batches for side in (each.source, each.target)])
    assert 0 < (tokens == 0).double().mean() < 0.1


def test_early_stopping_is_asked_about_a_validation_that_a_resumed_run_catches_up(root):
    job = small_job(root, "caught-up", overrides={"train.steps": 8, "train.validate_every": 2})
    trainer = trainer_for(job)
    trainer.step()
    trainer.step()
    checkpoints.save(job.folder, trainer.method, trainer.learners, trainer.progress)
    resumed, asked = trainer_for(job), []
    resumed.run(lambda step, _: asked.append(step))
    assert (asked, resumed.progress.step) == ([2], 2)


def test_a_damaged_line_of_the_history_is_named(tmp_path):
    (tmp_path / "metrics.jsonl").write_text('{"step": 1}\n{"step\n')
    with pytest.raises(InputError, match=r"metrics\.jsonl, line 2: damaged"):
        History(tmp_path).read_new()
