"""Train and compare translators that learn by denoising."""

from denoisemt.api import evaluate, load, prepare, score, train, ui
from denoisemt.errors import InputError, TrainingError

__all__ = ["InputError", "TrainingError", "evaluate", "load", "prepare", "score", "train", "ui"]
