"""Train and compare translators that learn by denoising."""

from denoisemt.api import (
    compare,
    evaluate,
    load,
    prepare,
    report,
    reproduce,
    score,
    score_sentences,
    sweep,
    train,
    ui,
)
from denoisemt.base.errors import InputError, TrainingError

__version__ = "0.2.0"

__all__ = [
    "InputError",
    "TrainingError",
    "compare",
    "evaluate",
    "load",
    "prepare",
    "report",
    "reproduce",
    "score",
    "score_sentences",
    "sweep",
    "train",
    "ui",
]
