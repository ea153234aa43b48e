"""A run's progress, and the learning-rate schedule that follows from it."""

from dataclasses import dataclass, field

from denoisemt.training.settings import TrainSettings


@dataclass
class Progress:
    step: int = 0  # steps done
    epoch: int = 0
    batch: int = 0  # the next one within the epoch
    seconds: float = 0.0  # by rank zero's clock, summed over all launches
    best_bleu: float | None = None  # the score that selects, which need not be BLEU
    best_step: int | None = None
    validated_step: int = 0
    stale_validations: int = 0  # those since the last gain, not counting the warm-up's
    sums_token_counts: bool = False  # whether fine-tuning adds its counts to the parent's
    fallback_score: float | None = None  # of the first translator, if the run may keep that
    unlogged: dict[str, list[float]] = field(default_factory=dict)  # metrics since the last log

    @property
    def falls_back(self) -> bool:
        """Say whether the model folder holds the first translator, as no network has beaten it."""
        return self.fallback_score is not None and self.fallback_score > (self.best_bleu or 0)

    def is_out_of_patience(self, settings: TrainSettings) -> bool:
        return bool(settings.patience and self.stale_validations >= settings.patience)

    def fraction_done(self, settings: TrainSettings) -> float:
        """Return a number from 0 to 1. Training ends at 1."""
        if self.is_out_of_patience(settings):
            return 1.0
        by_time = self.seconds / (60 * settings.max_minutes) if settings.max_minutes else 0.0
        return min(1.0, max(self.step / settings.steps, by_time))

    def learning_rate_factor(self, settings: TrainSettings) -> float:
        warmup = min(1.0, (self.step + 1) / max(1, settings.warmup_steps))
        decay = 1 - self.fraction_done(settings) if settings.decay == "linear" else 1.0
        return warmup * decay * settings.gamma**self.epoch
