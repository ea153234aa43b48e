"""The training loop. It knows no model or task by name."""

import math
import time
from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache, partial
from statistics import fmean

import torch

from denoisemt.base.errors import TrainingError
from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.data.batch import Batch
from denoisemt.data.epoch import Epoch
from denoisemt.data.heldout import save_directions, scored
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.sharing import here
from denoisemt.evaluation.scoring import Scorer, TextTranslator
from denoisemt.training import checkpoints
from denoisemt.training.averaging import WeightAverage
from denoisemt.training.curves import Curves
from denoisemt.training.fine_tuning import extend_counts
from denoisemt.training.history import HistoryWriter
from denoisemt.training.hooks import POLL_SECONDS, Hooks
from denoisemt.training.loading import Passes, draw_epoch, load, own_passes, prefetched
from denoisemt.training.memory import HeapTrimmer
from denoisemt.training.optimizers import make_optimizer
from denoisemt.training.peers import Peers
from denoisemt.training.recipes.registry import find_method
from denoisemt.training.schedule import Progress
from denoisemt.training.settings import EarlyStopping, Plan
from denoisemt.training.spelling import SharedSpelling
from denoisemt.training.update import Updater
from denoisemt.translation.model_folder import ModelConfig, ModelFolder, TrainedModel

LOOK_AHEAD = 60  # steps


class Trainer:
    """Every worker builds a trainer, which resumes from the run's last checkpoint if it has one."""

    def __init__(self, plan: Plan, peers: Peers, hooks: Hooks | None = None) -> None:
        self.plan, self.settings, self.peers, self.hooks = plan, plan.train, peers, hooks or Hooks()
        self.corpus, self.folder = PreparedCorpus(here(plan.corpus)), RunFolder(plan.folder)
        checkpoint, self.progress = checkpoints.latest(plan.folder) or (None, Progress())
        if peers.is_rank_zero:
            self.history = HistoryWriter(plan.folder, self.progress, plan.lock)
        self._build_method()
        optimizer = partial(make_optimizer, settings=plan.train, peers=peers)
        self.learners = self.method.learners(optimizer, self._spelling())
        if checkpoint:
            checkpoints.restore(checkpoint, self.method, self.learners)
        self.updaters = [Updater(learner, plan.train, peers) for learner in self.learners]
        draw = partial(draw_epoch, self.corpus, plan.data, plan.train, plan.seed)
        self._epochs, start = lru_cache(2)(draw), (self.progress.epoch, self.progress.batch)
        batches = load(self._epochs, peers, plan.train.accumulation, *start)
        # On a CPU, a thread would only take its time from the step.
        self._batches = batches if peers.device.type == "cpu" else prefetched(batches)

        lines = self.settings.validation_lines
        valid = scored(self.corpus.directions("valid"), plan.data, "valid")
        self._valid = [direction.first(lines) for direction in valid]
        self._round_trip = {k: v[:lines] for k, v in self.corpus.round_trip_lines().items()}
        if peers.is_rank_zero and (held_out := scored(self.corpus.held_out(), plan.data, "valid")):
            save_directions(self.folder.held_out, held_out)
        self.curves = Curves(self.progress.unlogged)
        self._logged: dict[str, float] = {}
        self._validated: dict[str, float] = {}
        self._tokens: torch.Tensor | float = 0.0
        self._sentences = self._busy = 0.0
        self._saved_at = self._polled_at = self.progress.seconds
        self._must_save = self.stopped = False
        self._heap = HeapTrimmer()
        self._started = time.monotonic() - self.progress.seconds

    def _build_method(self) -> None:
        plan, vocabulary = self.plan, self.corpus.vocabulary
        classes = find_method(vars(plan.method))
        counts = torch.from_numpy(self.corpus.token_counts())
        parent = ModelFolder.find(plan.parent).load(torch.device("cpu")) if plan.parent else None
        if parent:
            if not vocabulary.extends(parent.vocabulary):
                raise TrainingError("train.init_from has changed since the text was tokenized")
            sums = self.progress.sums_token_counts and plan.parent != self.folder.model
            combine = torch.add if sums else extend_counts
            counts = combine(parent.model.token_counts, counts)

        recipe = classes.recipe(plan.method, plan.data)
        recipe.set_up(plan, self.corpus, self.peers, self._log_now)

        torch.manual_seed(plan.seed)
        model = classes.model(plan.method, vocabulary, counts)
        model.lengths.fit(self.corpus, parent.model.lengths if parent else None)
        self.method = recipe.build(model, self.corpus, self.folder)
        if parent:
            self.method.start_from(parent.model)
        if plan.train.averaging:
            translates = plan.train.average_translates
            self.method.average = WeightAverage(model, plan.train.averaging, translates)
            model = self.method.average.model
        self.method.place(self.peers.device)
        config = ModelConfig(
            list(vocabulary.languages),
            plan.seed,
            asdict(plan.method),
            asdict(plan.decode),
            plan.portable_data,
            classes.model_name,
            parent.config.trained_pairs(one_way=False) if parent else [],
            parent.config.trained_pairs(one_way=True) if parent else [],
        )
        self.trained = TrainedModel(model, config, plan.decode, plan.seed)

    def _log_now(self, metrics: Mapping[str, float]) -> None:
        self.history.append(self.progress.step, metrics)
        self.history.flush()

    def _spelling(self) -> SharedSpelling | None:
        if not self.settings.share_spelling:
            return None
        model = self.method.model
        spelling = SharedSpelling(model.vocabulary, model.token_table())
        if not self.plan.parent:
            spelling.initialise()
        return spelling

    @property
    def finished(self) -> bool:
        return self.progress.fraction_done(self.settings) >= 1

    def run(self, early_stopping: EarlyStopping | None = None) -> None:
        """Train to the end of the budget, unless the hooks or `early_stopping` stop it before."""
        while not self.stopped and (self._validation_due() or not self.finished):
            # A run may resume just before a validation, even with its budget already spent.
            if self._validation_due():
                self._validate()
            else:
                self.advance()
            step = self.progress.step
            if early_stopping and self.progress.validated_step == step and not self.finished:
                proceed = self.peers.is_rank_zero and early_stopping(step, self._validated)
                if not self.peers.gather(proceed)[0]:
                    return

    def advance(self) -> None:
        """Take one step, then log, validate and save as far as they are due."""
        if not self.progress.step and self.peers.is_rank_zero and self.method.baseline:
            metrics = self.measure(self.method.baseline) | {"valid/iteration": 0}
            if self.method.fallback and not self._copies(metrics):
                self.progress.fallback_score = self._selection_score(metrics)
                metrics["valid/best_step"] = 0
            self.history.append(0, metrics)
        self.hooks.saved.clear()
        self.step()
        step, settings = self.progress.step, self.settings
        validating = self._validation_due()
        scheduled = validating or step % settings.checkpoint_every == 0
        if scheduled or step == 1 or step % settings.log_every == 0:
            self._log()
        if scheduled or self._must_save:
            self._checkpoint()  # It comes first, so that a stop need not wait for the validation.
        if validating and not self.stopped:
            self._validate()

    def _validation_due(self) -> bool:
        step = self.progress.step
        periods = filter(None, (self.settings.validate_every, self.method.iteration_steps))
        scheduled = self.finished or any(step % period == 0 for period in periods)
        return scheduled and self.progress.validated_step < step

    def step(self) -> None:
        began = time.monotonic()
        progress = self.progress
        self._seed_dropout()
        self.method.fraction_done = progress.fraction_done(self.settings)
        if self.method.look_ahead and progress.batch % LOOK_AHEAD == 0:
            count = min(LOOK_AHEAD, self.settings.steps - progress.step)
            coming = range(progress.batch, min(progress.batch + count, len(self.epoch)))
            self.method.look_ahead(
                [Batch.concatenate([x for x, _ in self.passes(n)]) for n in coming]
            )
        passes, sentences = next(self._batches)
        factor = progress.learning_rate_factor(self.settings)
        results = [updater.step(passes, factor) for updater in self.updaters]
        self.method.after_step(results[0].statistics)
        if self.method.average:
            self.method.average.update(self.method.model, progress.step + 1)
        for learner, result in zip(self.learners, results, strict=True):
            named = {f"{learner.name}/{name}": value for name, value in result.curves.items()}
            self.curves.add(progress.step + 1, named)

        self._sentences += sentences
        progress.step += 1
        progress.batch += 1
        if progress.batch == len(self.epoch):
            progress.epoch, progress.batch = progress.epoch + 1, 0
        self._heap.after_step()
        self._tokens += results[0].tokens
        self._busy += time.monotonic() - began
        self._agree()

    def passes(self, index: int) -> Passes:
        """Return this worker's part of one of the epoch's batches."""
        return own_passes(self.epoch, index, self.peers, self.settings.accumulation)

    @property
    def epoch(self) -> Epoch:
        return self._epochs(self.progress.epoch)

    def _seed_dropout(self) -> None:
        """Derive the seed from the step, so that a checkpoint needs no generator state."""
        seed = derive_key(self.plan.seed, "dropout", self.progress.step, self.peers.rank)
        torch.default_generator.manual_seed(seed)
        if self.peers.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _agree(self) -> None:
        """Share rank zero's clock, and every worker's requests. It all stays on the host."""
        hooks, seconds = self.hooks, (time.monotonic() - self._started) * self.peers.is_rank_zero
        own = [seconds, hooks.save_requested.is_set(), hooks.stop_requested.is_set()]
        summed = self.peers.sum({"own": torch.tensor(own, dtype=torch.float64)})
        seconds, save, stop = summed["own"].tolist()
        overdue = seconds - self._saved_at > 60 * self.settings.checkpoint_minutes
        self.progress.seconds, self.stopped = seconds, bool(stop)
        self._must_save = bool(save or stop or overdue)
        if seconds - self._polled_at > POLL_SECONDS:
            self._polled_at = seconds
            hooks.poll()

    def _log(self) -> None:
        began, progress, curves = time.monotonic(), self.progress, self.curves.read()
        self._busy += time.monotonic() - began  # A GPU has only now finished the steps.
        metrics = {name: fmean(values) for name, values in curves.items()} | {
            "throughput/tokens_per_second": float(self._tokens) / self._busy,
            "throughput/sentences_per_second": self._sentences / self._busy,
            "progress/epoch": progress.epoch + progress.batch / len(self.epoch),
            "progress/seconds": progress.seconds,
            "progress/share": progress.fraction_done(self.settings),
        }
        if self.peers.is_rank_zero:
            self.history.append(progress.step, metrics)
        self._logged = metrics
        curves.clear()
        self._tokens = self._sentences = self._busy = 0.0

    def measure(self, translate: TextTranslator | None = None) -> dict[str, float]:
        """Return the validation metrics of the model, or of another translator."""
        scorer = Scorer(self.trained, self.peers.distribute)
        return scorer.validate(self._valid, self._round_trip, translate, self.method.cross_entropy)

    def _validate(self) -> None:
        progress = self.progress
        self.method.eval()
        metrics = self.measure()
        self.method.train()
        for task in self.method.tasks.values():
            task.after_validation(metrics)
        progress.validated_step, self._validated = progress.step, metrics
        score, best = self._selection_score(metrics), progress.best_bleu
        copies = self._copies(metrics)
        # With no validation text, the newest model counts as the best.
        gain = math.inf if score is None or best is None else score - best
        if gain > 0 and not copies:
            progress.stale_validations = 0
        elif progress.step > self.settings.warmup_steps:
            progress.stale_validations += 1
        if gain >= 0 and not copies:
            progress.best_bleu, progress.best_step = score, progress.step
            if self.peers.is_rank_zero:
                self.history.flush()
                first = self.method.fallback if progress.falls_back else None
                ModelFolder(self.folder.model).save(self.trained, first)
        if self.method.iteration_steps:
            metrics["valid/iteration"] = progress.step / self.method.iteration_steps
        if self.peers.is_rank_zero:
            kept = 0 if progress.falls_back else progress.best_step or 0
            self.history.append(progress.step, metrics | {"valid/best_step": kept})
        self._agree()
        self._checkpoint()

    def _copies(self, metrics: Mapping[str, float]) -> bool:
        rates = (value for name, value in metrics.items() if name.endswith("/copy_rate"))
        return max(rates, default=0) > self.settings.max_copy_rate

    def _selection_score(self, metrics: dict[str, float]) -> float | None:
        # A run that learns without parallel text must not be chosen on it either.
        name = self.method.criterion if self._round_trip else self.settings.select_by
        score = metrics.get(f"valid/{name}")
        return -score if score and name == "loss" else score

    def _checkpoint(self) -> None:
        step = self.progress.step
        self.curves.read()
        # Weights can overflow while the loss is still finite.
        if not torch.stack([each.isfinite().all() for each in self.method.parameters()]).all():
            raise TrainingError(
                f"the weights are not finite after step {step}; try a lower train.learning_rate"
            )
        if self.peers.is_rank_zero:
            self.history.flush()
            checkpoints.save(self.plan.folder, self.method, self.learners, self.progress)
        self._saved_at = self.progress.seconds
        self.hooks.save_requested.clear()
        self.hooks.saved.set()
        validated = self._validated if self.progress.validated_step == step else {}
        path = checkpoints.path_at(self.plan.folder, step)
        self.hooks.after_checkpoint(step, path, self._logged | validated)
