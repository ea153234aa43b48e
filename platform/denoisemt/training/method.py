"""A model together with its tasks, as one training objective."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from denoisemt.data.batch import Batch
from denoisemt.evaluation.round_trip import CrossEntropy
from denoisemt.evaluation.scoring import TextTranslator
from denoisemt.models.base import Loss, Model
from denoisemt.models.statistical.translator import StatisticalTranslator
from denoisemt.training.adversary import Adversary
from denoisemt.training.averaging import WeightAverage
from denoisemt.training.spelling import SharedSpelling
from denoisemt.training.tasks.base import Task

NEW_SCRIPT = 1.05  # A few new characters grow a vocabulary by less than this factor.


@dataclass(frozen=True)
class Learner:
    """An optimiser and the loss that it minimises. Each learner gets its own DDP wrapper."""

    name: str
    module: nn.Module  # maps a Batch to a Loss
    optimizer: Optimizer
    has_unused_parameters: bool = False
    spelling: SharedSpelling | None = None

    def step(self) -> None:
        if self.spelling:
            self.spelling.step(self.optimizer)
        else:
            self.optimizer.step()


class Method(nn.Module):
    """A method is everything that is trained and checkpointed."""

    def __init__(
        self,
        model: Model,
        tasks: Mapping[str, Task],
        adversary: Adversary | None = None,
        *,
        separate_terms: bool = False,
        iteration_steps: int | None = None,
        baseline: TextTranslator | None = None,
        fallback: StatisticalTranslator | None = None,
        criterion: str = "round_trip",
        cross_entropy: CrossEntropy | None = None,
        look_ahead: Callable[[Sequence[Batch]], None] | None = None,
    ) -> None:
        """By default the loss is a mean over the tokens of all tasks' pairs.

        With `separate_terms` the tasks make pairs from the same sentences, and the loss is a sum
        of one mean for each task, logged under its name. A method that learns in iterations is
        validated every `iteration_steps`, and its `baseline` is validated as iteration 0. Without
        parallel text, `criterion` chooses the model; `cross_entropy` lets it judge fluency. The
        `fallback` is the baseline, if it is to be kept unless the model overtakes it.
        `look_ahead` is shown the batches of the next steps, for work that is faster in bulk.
        """
        super().__init__()
        self.model, self.tasks, self.adversary = model, dict(tasks), adversary
        self.task_modules = nn.ModuleDict(tasks)
        self.separate_terms, self.iteration_steps = separate_terms, iteration_steps
        self.baseline, self.criterion, self.cross_entropy = baseline, criterion, cross_entropy
        self.fallback, self.look_ahead = fallback, look_ahead
        self.average: WeightAverage | None = None  # The trainer adds it, for `train.averaging`.
        self.fraction_done = 0.0  # The trainer sets it before each step.

    def place(self, device: torch.device) -> None:
        """Move the networks to a device. The tasks stay on the host, so that it can run ahead."""
        for module in self.modules():
            if isinstance(module, Model | Adversary):
                module.to(device)

    def learners(
        self, make_optimizer: Callable[..., Optimizer], spelling: SharedSpelling | None = None
    ) -> list[Learner]:
        """Return the learners in the order in which they are updated."""
        model, adversary = self.model, self.adversary
        module = _LossModule(model, self.forward)
        optimizer = make_optimizer(model, undecayed=[spelling.update] if spelling else [])
        learners = [Learner("train", module, optimizer, model.has_unused_parameters, spelling)]
        if adversary:
            module = _LossModule(adversary, self.discriminator_loss)
            optimizer = torch.optim.RMSprop(adversary.parameters(), adversary.learning_rate)
            learners.append(Learner("discriminator", module, optimizer))
        return learners

    def forward(self, batch: Batch) -> Loss:
        """Return the model's loss. All tasks share one pass, which is faster than one each."""
        batch = batch.host.truncate(self.model.settings.max_length)
        weights = {
            name: task.mixing.weight
            for name, task in self.tasks.items()
            if task.mixing.weight
            and task.mixing.span[0] <= self.fraction_done < task.mixing.span[1]
        }
        watched = self.adversary.task if self.adversary else ""
        # The adversary's task is encoded even if its own weight is zero. It then comes first.
        names = [watched] * bool(watched and watched not in weights) + [*weights]
        # Only a task that translates uses the model that it is given.
        best = self.average.model if self.average and self.average.translates else self.model
        parts = {name: part for name in names if (part := self.tasks[name](batch, best))}
        unscored = sum(len(part) for name, part in parts.items() if name not in weights)
        # DDP needs a gradient from every worker, so one without pairs adds its batch at weight 0.
        idle = not parts.keys() & weights.keys()
        pairs = Batch.concatenate([*parts.values(), *[batch] * idle]).to(self.model.device)
        source, scored = self.model.encode(pairs), slice(unscored, None)
        learned = pairs.host.rows(scored).to(self.model.device) if unscored else pairs
        loss = self.model.loss(learned, source.rows(scored))

        rows, start = {}, 0
        for name, part in parts.items():
            rows[name], start = slice(start, start + len(part)), start + len(part)
        losses, zero = nn.functional.pad(loss.total, (unscored, 0)), loss.total[:0].sum()
        sums = {name: losses[rows[name]].sum() if name in rows else zero for name in weights}
        total = sum((weights[name] * each for name, each in sums.items()), zero)
        terms = {name: each.sum() * (not idle) for name, each in loss.terms.items()}
        tokens = loss.tokens * (not idle)
        if self.separate_terms:
            terms, tokens = terms | sums, tokens / max(1, len(weights))
        if self.adversary:
            own = rows.get(watched, slice(0))
            terms["adv"] = self.adversary.adversarial_loss(
                source.rows(own), pairs.languages[own, 0]
            )
            total = total + self.adversary.weight * terms["adv"]
        statistics = {name: each * (not idle) for name, each in loss.statistics.items()}
        return Loss(total, tokens, terms, statistics)

    def discriminator_loss(self, batch: Batch) -> Loss:
        assert self.adversary
        batch = batch.host.truncate(self.model.settings.max_length)
        own = self.tasks[self.adversary.task](batch, self.model)
        pairs, rows = (own or batch).to(self.model.device), slice(None if own else 0)
        with torch.no_grad():
            source = self.model.encode(pairs)
        return self.adversary.discriminator_loss(source.rows(rows), pairs.languages[rows, 0])

    def after_step(self, statistics: Mapping[str, Tensor]) -> None:
        self.model.after_step(statistics)
        for task in self.tasks.values():
            task.after_step(self.model)

    def start_from(self, trained: Model) -> None:
        """Fine-tune a trained model."""
        self.model.start_from(trained)
        now, before = self.model.vocabulary, trained.vocabulary
        if now.languages != before.languages or now.size > NEW_SCRIPT * before.size:
            return  # It cannot translate a new language or script yet.
        for task in self.tasks.values():
            task.start_from_trained(self.model)


class _LossModule(nn.Module):
    """A loss that may use any network but registers one, so that DDP synchronises only that."""

    def __init__(self, trained: nn.Module, loss: Callable[[Batch], Loss]) -> None:
        super().__init__()
        self.trained, self.loss = trained, loss

    def forward(self, batch: Batch) -> Loss:
        return self.loss(batch)
