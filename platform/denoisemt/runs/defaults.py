"""The rule that fits a new run's settings to its corpus, its time and its hardware.

docs/training.md explains it, and docs/results.md has the runs that it rests on.
"""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import torch

from denoisemt.base.settings.fields import flatten
from denoisemt.cluster.resources import Allotment
from denoisemt.data.size import TextSize
from denoisemt.models.layers.transformer import TransformerSettings
from denoisemt.models.registry import SPAN_NOISE
from denoisemt.runs.job import Job
from denoisemt.training.update import uses_bfloat16

# The FLOP/s that training is assumed to reach on one CPU thread, and on one GPU.
FLOAT32_RATE, BFLOAT16_RATE, GPU_RATE = 4e10, 9e10, 2e13
# Back-translating a line takes longer than learning from it.
UNSUPERVISED_SPEED, SEMI_SUPERVISED_SPEED = 0.4, 0.5
MOST_GROWTH = 3  # times the least batch, so that a worker's memory stays small
SPAN_TOKENS = 6  # span diffusion takes about this many steps
DENOISING = 0.2  # of the pairs, in a job with more than two languages
LEAST_STEPS, LEAST_TOKENS = 500, 64  # in a run and in a batch, for a corpus that is very small
LEAST_HELD_OUT = 25  # pairs; a model that is chosen on fewer is chosen by chance


class Network(NamedTuple):
    width: int
    layers: int
    vocab_size: int
    batch_tokens: int
    warmup_steps: int


NETWORKS = (
    Network(128, 2, 8192, 1000, 100),
    Network(128, 3, 8192, 1000, 100),
    Network(192, 3, 8192, 1500, 200),
    Network(256, 4, 8192, 2000, 300),
    Network(384, 6, 16384, 4000, 1000),
    Network(512, 6, 32768, 8000, 2000),
)


def layer_parameters(width: int, layers: int) -> int:
    """Count the parameters of both stacks, without the embeddings."""
    return 28 * layers * width**2


def training_flops(job: Job, allotment: Allotment, precision: str) -> float:
    """Return the operations that fit in `train.max_minutes`."""
    per_thread = BFLOAT16_RATE if uses_bfloat16(precision, torch.device("cpu")) else FLOAT32_RATE
    rate = GPU_RATE if allotment.gpu else per_thread * allotment.cpus
    if job.data.monolingual:
        rate *= UNSUPERVISED_SPEED if job.data.is_unsupervised else SEMI_SUPERVISED_SPEED
    return 60 * (job.train.max_minutes or math.inf) * allotment.workers * rate


def flops_per_token(width: int, layers: int, vocab_size: int) -> float:
    """Count a forward and backward pass over one source token and one target token."""
    return 6 * (layer_parameters(width, layers) + width * vocab_size)


class _Picker:
    """It records a value for a key, unless the job gives the key or does not have it."""

    def __init__(self, job: Job, given: Collection[str]) -> None:
        self.current, self.given, self.chosen = flatten(job.tree()), given, dict[str, Any]()

    def __call__(self, key: str, value: Any) -> Any:
        if key in self.current and key not in self.given:
            self.current[key] = self.chosen[key] = value
        return self.current.get(key)


def choose(
    job: Job, given: Collection[str], text: TextSize, allotment: Allotment
) -> dict[str, Any]:
    """Return values for keys that are not `given`. Later choices follow from earlier ones."""
    pick, data = _Picker(job, given), job.data
    gpu, budgeted = allotment.gpu, bool(job.train.max_minutes) or "train.steps" in given
    flops = training_flops(job, allotment, pick("train.precision", "fastest"))
    multilingual = len(data.languages) - text.minor_languages > 2
    network = _choose_network(
        pick, job, text, min(0.14 * flops**0.5, text.pairs * (300 if gpu else 70))
    )
    layers = pick.current.get("method.layers", network.layers)
    sizes = pick.current["method.width"], layers, pick.current["tokenizer.vocab_size"]

    epoch_tokens, most_epochs = text.examples * text.length, 100 if gpu or budgeted else 25
    affordable = flops / flops_per_token(*sizes)  # in tokens
    if "train.batch_size" in given and not job.train.batch_tokens:
        batch = job.train.batch_size * text.length
    else:
        # A worker with fewer tokens mostly waits. But unless the clock ends the run, its result
        # must not depend on the number of workers.
        least = (allotment.workers if job.train.max_minutes else 2) * (4000 if gpu else 750)
        # The best batch grows with the tokens that a run will see.
        tokens = 0 if "train.steps" in given else min(affordable, epoch_tokens * most_epochs)
        best = min(int(_rounded(1000 * (tokens / 1e6) ** 0.4)), MOST_GROWTH * least)
        batch = max(network.batch_tokens, least, best)
        if "train.steps" not in given:  # A small corpus gets its steps from smaller batches.
            batch = min(batch, max(LEAST_TOKENS, int(epoch_tokens * most_epochs / LEAST_STEPS)))
        batch = pick("train.batch_tokens", batch)
    epoch = math.ceil(epoch_tokens / batch)  # in steps
    steps = min(pick("train.steps", epoch * most_epochs), affordable / batch)
    pick("train.warmup_steps", min(network.warmup_steps, int(steps / 5)))
    # Dropout slows learning, and pays only once the model has seen each pair a few times.
    semi_supervised = bool(data.monolingual and data.trained_pairs)
    repeats = steps / epoch / (1 + semi_supervised)  # Half of such an epoch is new text.
    pick("method.dropout", sum(repeats > limit for limit in (5, 15, 50)) / 10)
    # Weights forget an update within a third of the run, or within two epochs if that is sooner.
    rate = pick.current[f"train.{'muon' if job.train.optimizer == 'muon' else 'learning'}_rate"]
    if not job.train.init_from:  # A parent model must not be forgotten.
        pick("train.weight_decay", _rounded(min(0.6, (3 / steps + 0.5 / epoch) / rate)))

    between = max(200, int(steps / 4) if budgeted else min(epoch, 5000))
    if data.is_unsupervised:
        pick("method.first_translator", "search")
        pick("method.keep_first", True)
        pick("method.criterion", "fluent_round_trip")
        pick("method.first_share", None)
        if "method.lambda_auto" not in given:  # Only auto-encoding gains from noise.
            pick("method.word_drop", 0.0)
            pick("method.word_shuffle", 0)
        iteration = max(1, min(int(steps / 4), max(1000, 3 * epoch)))
        between = pick("method.iteration_steps", iteration) or between
        between = max(between, between * (int(steps / 4) // between) * budgeted)
    else:
        pick("train.select_by", "chrf")
        if "data.hold_out" not in given:
            pick("data.min_hold_out", LEAST_HELD_OUT)
        if semi_supervised:
            pick("method.monolingual_start", _rounded(min(0.35, 4 * epoch / steps)))
        if multilingual:
            pick("method.encoder_tags", False)
            pick("method.denoising", DENOISING)
    pick("train.validate_every", between)
    pick("train.validation_lines", 2000 if gpu else 200 if budgeted else 500)
    # Back-translation starts late in a run, so such a run may not stop early.
    late = pick.current.get("method.zero_resource") or semi_supervised
    patience = pick("train.patience", None if budgeted or late else 5)
    if data.monolingual:
        pick("train.averaging", 0.05)
        pick("train.average_translates", True)
    elif patience:
        pick("train.averaging", 0.1)  # It stops before the learning rate has fallen.
    return pick.chosen


def _choose_network(pick: _Picker, job: Job, text: TextSize, parameters: float) -> Network:
    """The best size for a budget grows with its square root. A small corpus caps it."""
    network = min(
        NETWORKS,
        key=lambda each: abs(math.log(layer_parameters(each.width, each.layers) / parameters)),
    )
    if "method.width" in pick.given:
        network = min(NETWORKS[1:], key=lambda each: abs(each.width - job.method.width))
    # At most one entry for two pairs, or for two monolingual lines.
    most = max(2048, 2 ** (text.pairs.bit_length() - 2 + job.data.is_unsupervised))
    # Characters may take half of the entries. Those that find no room are spelled in bytes.
    least = 1024 * math.ceil((2 * text.alphabet + 512) / 1024)
    vocab_size = pick("tokenizer.vocab_size", max(least, min(network.vocab_size, most)))
    if not getattr(job.decode, "temperature", 0):
        pick("decode.beam", 4)
    if not isinstance(job.method, TransformerSettings):
        width = pick("method.width", network.width * 3 // 2)
        pick("train.learning_rate", _rounded(0.005 * min(1, 192 / width)))
        return network

    heads = job.method.heads if "method.heads" in pick.given else 1
    width = pick("method.width", network.width + -network.width % math.lcm(4, heads))
    pick("method.heads", width // 64 if width > 256 and width % 64 == 0 else 4)
    layers = pick("method.layers", network.layers)
    pick("method.decoder_layers", math.ceil(layers / 3))  # The decoder runs at every step.
    pick("method.softmax_sample", max(1024, vocab_size // 8))
    if pick.current.get("method.noise") == SPAN_NOISE:
        pick("decode.steps", SPAN_TOKENS)
    pick("method.copy_source", True)
    pick("train.share_spelling", True)
    if job.train.optimizer == "muon":
        pick("train.learning_rate", _rounded(0.012 * min(1, 128 / width)))
        pick("train.muon_rate", _rounded(0.01 * min(1, 128 / width)))
    return network


def _rounded(rate: float) -> float:
    return float(f"{rate:.2g}")
