"""The training loop, for any method."""

import time
from collections import defaultdict
from dataclasses import asdict
from functools import partial
from statistics import fmean

import torch

from denoisemt.base.errors import TrainingError
from denoisemt.base.randomness import derive_key
from denoisemt.base.run_folder import RunFolder
from denoisemt.base.storage.credentials import without_credentials
from denoisemt.data.batch import Batch
from denoisemt.data.epoch import Epoch
from denoisemt.data.heldout import save_directions
from denoisemt.data.prepared import PreparedCorpus
from denoisemt.data.sharing import here
from denoisemt.models.registry import find_method
from denoisemt.training import checkpoints
from denoisemt.training.history import HistoryWriter
from denoisemt.training.optimizers import make_optimizer
from denoisemt.training.peers import Peers
from denoisemt.training.schedule import Progress
from denoisemt.training.settings import CheckpointListener, EarlyStopping, Plan
from denoisemt.training.update import Updater
from denoisemt.training.validation import Validation, shared_translator
from denoisemt.translation.model_folder import TrainedModel, find_model


class Trainer:
    """Every worker builds one. It starts from the run's last checkpoint, if there is one."""

    def __init__(
        self, plan: Plan, peers: Peers, listener: CheckpointListener | None = None
    ) -> None:
        self._listener, self._logged = listener, dict[str, float]()
        self.plan, self.settings, self.peers = plan, plan.train, peers
        self.corpus = PreparedCorpus(here(plan.corpus))

        origin = None
        counts = torch.from_numpy(self.corpus.token_counts())
        if plan.origin:
            origin = TrainedModel.load(find_model(plan.origin), torch.device("cpu"))
            counts += origin.token_counts  # it may still write all that it could

        torch.manual_seed(plan.seed)
        self.method = find_method(plan.method.name)(plan.method, self.corpus.vocabulary, counts)
        self.method.start(self.corpus)
        if origin:
            self.method.start_from(origin.method)
        self.method.to(peers.device)
        self.model = TrainedModel(
            self.method,
            plan.method,
            plan.decode,
            self.corpus.vocabulary,
            counts,
            plan.seed,
            without_credentials(asdict(plan.data)),
            origin.trained_pairs if origin else [],
        )
        self.validation = Validation(self.corpus, self.model, plan.train)
        optimizer = partial(make_optimizer, settings=plan.train, peers=peers)
        self.learners = self.method.learners(optimizer)
        self.progress = Progress()
        if found := checkpoints.latest(plan.folder):
            path, self.progress = found
            checkpoints.restore(path, self.method, self.learners)
        self.updaters = [Updater(learner, plan.train, peers) for learner in self.learners]
        self.epoch = self._draw_epoch()

        if peers.is_rank_zero:
            self.history = HistoryWriter(plan.folder, self.progress, plan.lock)
            if held_out := self.corpus.held_out():
                save_directions(RunFolder(plan.folder).held_out, held_out)
        self._curves: dict[str, list[float]] = defaultdict(list)
        self._validated: dict[str, float] = {}
        self._tokens = self._sentences = self._busy = 0.0
        self._started = time.monotonic() - self.progress.seconds

    @property
    def finished(self) -> bool:
        return self.progress.fraction_done(self.settings) >= 1

    def run(self, early_stopping: EarlyStopping | None = None) -> None:
        """To the end, unless `early_stopping` stops it at a validation."""
        # It may have been stopped just before a validation, or resumed with its budget spent.
        if self._validation_due():
            self._validate()
            self._checkpoint()
        while not self.finished:
            self.advance()
            step = self.progress.step
            if early_stopping and self.progress.validated_step == step and not self.finished:
                verdict = self.peers.is_rank_zero and early_stopping(step, self._validated)
                if not self.peers.gather(verdict)[0]:
                    return

    def advance(self) -> None:
        """One step, and whatever falls due after it."""
        if (
            not self.progress.step
            and self.peers.is_rank_zero
            and (baseline := self.method.baseline())
        ):
            self.history.append(0, self.validation.measure(baseline) | {"valid/iteration": 0})
        self.step()
        step, settings = self.progress.step, self.settings
        validating = self._validation_due()
        saving = validating or step % settings.checkpoint_every == 0
        if saving or step == 1 or step % settings.log_every == 0:
            self._log()
        if saving:
            self._check_weights()
        if validating:
            if self.progress.best_step is None:
                self._checkpoint()  # a model never stands without one
            self._validate()
        if saving:
            self._checkpoint()

    def _validation_due(self) -> bool:
        step = self.progress.step
        periods = filter(None, (self.settings.validate_every, self.method.iteration_steps))
        scheduled = self.finished or any(step % period == 0 for period in periods)
        return scheduled and self.progress.validated_step < step

    def step(self) -> None:
        began = time.monotonic()
        progress = self.progress
        self._seed_dropout()
        self.method.share = progress.fraction_done(self.settings)
        passes = self.passes(progress.batch)
        factor = progress.learning_rate_factor(self.settings)
        outcomes = [updater.step(passes, factor, progress.step + 1) for updater in self.updaters]
        self.method.observe({k: v for outcome in outcomes for k, v in outcome.tallies.items()})
        for learner, outcome in zip(self.learners, outcomes, strict=True):
            for name, value in outcome.curves.items():
                self._curves[f"{learner.name}/{name}"].append(value)

        self._sentences += len(self.epoch.batch(progress.batch))
        progress.step += 1
        progress.batch += 1
        if progress.batch == len(self.epoch):
            progress.epoch, progress.batch = progress.epoch + 1, 0
            self.epoch = self._draw_epoch()
        self._tokens += outcomes[0].tokens
        self._busy += time.monotonic() - began
        self._read_clock()

    def passes(self, index: int) -> list[tuple[Batch, float]]:
        """This worker's share of one of the epoch's batches."""
        members = self.epoch.batch(index)
        own = members[self.peers.rank :: self.peers.size]
        parts = [own[i :: self.settings.accumulation] for i in range(self.settings.accumulation)]
        # An epoch's last batch may not reach every worker, yet each must join the exchange.
        weighted = [(part, 1.0) for part in parts if part] or [(members[:1], 0.0)]
        return [
            (Batch.collate([self.epoch.example(each) for each in part], self.peers.device), weight)
            for part, weight in weighted
        ]

    def _draw_epoch(self) -> Epoch:
        return Epoch(
            self.corpus,
            self.plan.seed,
            self.progress.epoch,
            batch_size=self.settings.batch_size,
            balance=self.plan.data.balance,
            by_length=self.settings.batch_by_length,
            weights=[entry.weight for entry in self.plan.data.corpora],
        )

    def _seed_dropout(self) -> None:
        """Seeded by the step, so a checkpoint needs no generator state."""
        seed = derive_key(self.plan.seed, "dropout", self.progress.step, self.peers.rank)
        torch.default_generator.manual_seed(seed)
        if self.peers.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _read_clock(self) -> None:
        seconds = time.monotonic() - self._started
        if self.settings.max_minutes:
            # The clock sets the learning rate and the end, so all must read the same one.
            own = torch.tensor(
                seconds if self.peers.is_rank_zero else 0.0, device=self.peers.device
            )
            seconds = self.peers.add({"seconds": own})["seconds"].item()
        self.progress.seconds = seconds

    def _log(self) -> None:
        progress = self.progress
        metrics = {name: fmean(values) for name, values in self._curves.items()} | {
            "throughput/tokens_per_second": self._tokens / self._busy,
            "throughput/sentences_per_second": self._sentences / self._busy,
            "progress/epoch": progress.epoch + progress.batch / len(self.epoch),
            "progress/seconds": progress.seconds,
            "progress/share": progress.fraction_done(self.settings),
        }
        if self.peers.is_rank_zero:
            self.history.append(progress.step, metrics)
        self._logged = metrics
        self._curves.clear()
        self._tokens = self._sentences = self._busy = 0.0

    def _validate(self) -> None:
        progress = self.progress
        self.method.eval()
        metrics = self.validation.measure(shared_translator(self.model, self.peers))
        self.method.train()
        progress.validated_step, self._validated = progress.step, metrics
        # With nothing to choose on, the newest model is the best.
        bleu = self.validation.criterion(metrics)
        better = bleu is None or progress.best_bleu is None or bleu >= progress.best_bleu
        if better and not self.validation.copies(metrics):
            progress.best_bleu, progress.best_step = bleu, progress.step
            if self.peers.is_rank_zero:
                self.history.flush()
                self.model.save(RunFolder(self.plan.folder).model)
        if self.method.iteration_steps:
            metrics["valid/iteration"] = progress.step / self.method.iteration_steps
        if self.peers.is_rank_zero:
            self.history.append(
                progress.step, metrics | {"valid/best_step": progress.best_step or 0}
            )
        self._read_clock()

    def _check_weights(self) -> None:
        """A step with a finite loss can still overflow them, and they must not be saved then."""
        if not all(each.isfinite().all() for each in self.method.parameters()):
            raise TrainingError(
                f"the weights are not finite after step {self.progress.step}; "
                "try a lower train.learning_rate"
            )

    def _checkpoint(self) -> None:
        if self.peers.is_rank_zero:
            self.history.flush()
            checkpoints.save(self.plan.folder, self.method, self.learners, self.progress)
        if self._listener:
            step = self.progress.step
            validated = self._validated if self.progress.validated_step == step else {}
            path = checkpoints.path_at(self.plan.folder, step)
            self._listener(step, path, self._logged | validated)
