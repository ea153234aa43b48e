"""Any model trains on any task."""

import importlib
import pkgutil
from dataclasses import dataclass

import pytest
import torch

import denoisemt
from bare import SMALL, first_batch, small_vocabulary, trainer_for
from denoisemt.base.settings.fields import Section
from denoisemt.data.batch import Batch
from denoisemt.extend import register
from denoisemt.models.registry import find_model
from denoisemt.runs.job import load_job
from denoisemt.training import tasks
from denoisemt.training.adversary import Adversary
from denoisemt.training.method import Method
from denoisemt.training.recipes.base import Recipe
from denoisemt.training.recipes.supervised import unseen_routes
from denoisemt.training.tasks.back_translation import BackTranslation
from denoisemt.training.tasks.base import Mixing, Task
from denoisemt.training.tasks.denoising import Denoising
from denoisemt.training.tasks.distillation import Distillation
from denoisemt.training.tasks.noise import WordNoise
from denoisemt.training.tasks.parallel import Parallel

MODELS = {
    "aligned": {"model": "diffusion", "noise": "mask"},
    "predicted": {"model": "diffusion", "noise": "mask", "length": "predicted"},
    "spans": {"model": "diffusion", "noise": "deletion"},
    "autoregressive": {"model": "autoregressive"},
    "recurrent": {"model": "recurrent"},
}
TASKS = {
    "Parallel": lambda model, ways, mixing: Parallel(model.vocabulary, ways, mixing),
    "Denoising": lambda model, ways, mixing: Denoising(
        model.vocabulary, ways, mixing, WordNoise(model.vocabulary)
    ),
    "BackTranslation": lambda model, ways, mixing: BackTranslation(
        model, unseen_routes(ways), mixing
    ),
    "Distillation": lambda model, ways, mixing: Distillation(
        model, ways, mixing, lambda batch: batch.target[:, :5]
    ),
}


@dataclass(frozen=True)
class OneTaskSettings(Section):
    task: str = "Parallel"
    adversary: bool = False
    start: float = 0.0


@register("one-task")
class OneTask(Recipe):
    Settings = OneTaskSettings

    def build(self, model, corpus, run):
        settings, mixing = self.settings, Mixing(span=(self.settings.start, 1))
        task = TASKS[settings.task](model, self.data.trained_directions, mixing)
        options = {"weight": 0.1, "smoothing": 0.1, "learning_rate": 0.001}
        adversary = Adversary("task", [settings.width, 8], **options)
        return Method(model, {"task": task}, adversary if settings.adversary else None)


def job_for(root, name, method, overrides):
    settings = {key: value for key, value in SMALL.items() if key != "decode.steps"}
    settings |= {"train.batch_size": 16, "train.warmup_steps": 0}
    settings |= {"train.steps": 50, "train.validation_lines": 2, "method.max_length": 24}
    place = {"run.root": root, "run.name": name, "method.name": method}
    return load_job("demo", settings | place | overrides)


@pytest.fixture(params=MODELS)
def one_task(request, root):
    chosen = {f"method.{key}": value for key, value in MODELS[request.param].items()}
    return lambda overrides: job_for(root, request.node.name, "one-task", chosen | overrides)


def assert_learns(trainer):
    before = {name: each.clone() for name, each in trainer.method.named_parameters()}
    probe = Batch.concatenate([trainer.passes(index)[0][0] for index in range(100, 104)])
    untrained = trainer.method(probe).total
    trainer.run()
    assert trainer.method(probe).total < 0.9 * untrained
    for name, parameter in trainer.method.named_parameters():
        assert not torch.equal(parameter, before[name]), name
    (translation,) = denoisemt.load(trainer.plan.folder).translate(["Die Katze."], "de", "en")
    assert translation


def test_the_contract_covers_every_task():
    for module in pkgutil.iter_modules(tasks.__path__, f"{tasks.__name__}."):
        importlib.import_module(module.name)
    ours = (each for each in Task.__subclasses__() if each.__module__.startswith("denoisemt."))
    assert {each.__name__ for each in ours} == TASKS.keys()


@pytest.mark.parametrize("task", TASKS)
def test_every_model_learns_from_every_task(one_task, task):
    assert_learns(trainer_for(one_task({"method.task": task})))


def test_every_model_learns_against_an_adversary(one_task):
    assert_learns(trainer_for(one_task({"method.task": "Denoising", "method.adversary": True})))


def test_outside_a_tasks_span_every_gradient_exists_for_ddp_and_is_zero(one_task):
    trainer = trainer_for(one_task({"method.start": 0.5}))
    loss = trainer.method(first_batch(trainer))
    loss.total.backward()
    assert (loss.total, loss.tokens) == (0, 0)
    assert not any(parameter.grad.any() for parameter in trainer.method.parameters())
    trainer.method.fraction_done = 0.5
    assert trainer.method(first_batch(trainer)).total > 0


@pytest.mark.parametrize("name", MODELS)
def test_control_tokens_and_language_tags_may_have_any_ids(name):
    vocabulary = small_vocabulary("[PAD] a b <de> c [MASK] d <en> e f [UNK] <fr>")
    examples = [(0, (0, 1), [1, 2], [4, 6, 4]), (1, (0, 2), [1, 2], [8, 9]), (2, (2, 0), [9], [2])]
    counts = torch.ones(3, vocabulary.size, dtype=torch.long)
    counts[:, vocabulary.controls] = 0
    torch.manual_seed(0)
    kind = find_model(MODELS[name]["model"], MODELS[name]).model
    model = kind(kind.Settings(width=16, layers=1, dropout=0, max_length=8), vocabulary, counts)
    batch = Batch.collate(examples, "cpu")
    sampled = model.translate(batch.rows(torch.arange(60) % 3), kind.DecodeSettings(temperature=99))
    assert set(sampled.flatten().tolist()) <= {0, 1, 2, 4, 6, 8, 9}

    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for step in range(80):
        varied = Batch.collate([(9 * step + n, *examples[n % 3][1:]) for n in range(9)], "cpu")
        optimizer.zero_grad()
        model.loss(varied, model.encode(varied)).total.sum().backward()
        optimizer.step()
    rows = model.translate(batch, kind.DecodeSettings()).tolist()
    assert [*map(vocabulary.decode, rows)] == ["c d c", "e f", "b"]
