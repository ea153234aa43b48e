"""How near each method's step comes to the rate at which this machine multiplies matrices.

    python benchmarks/efficiency.py ROOT [--data MULTI30K]

One worker with one thread, as each of a job's two has on two cores.
"""

from functools import partial
from itertools import count
from statistics import median

import torch

from denoisemt.data.vocabulary import PAD
from denoisemt.training.loop import Trainer
from denoisemt.training.update import uses_bfloat16
from measuring import (
    arguments,
    as_a_worker,
    bare_trainer,
    matmul_rate,
    model_flops,
    places,
    ratios,
    seconds,
    show,
    side_by_side,
    spread,
)

MASK = {"method.length": "predicted"}
LSTM = {"method.model": "recurrent", "method.width": 192, "method.dropout": 0}
LSTM |= {"tokenizer.kind": "wordpiece", "tokenizer.vocab_size": 6144, "train.batch_size": 64}
WIDE = MASK | {"method.width": 512, "method.heads": 8, "method.layers": 1}
CASES = {
    "multi30k-diffusion": ("multi30k-diffusion", MASK),
    "multi30k-autoregressive": ("multi30k-autoregressive", {"method.dropout": 0}),
    "multi30k-diffusion-paper": ("multi30k-diffusion-paper", {}),
    "multi30k-diffusion, at width 512": ("multi30k-diffusion", WIDE),
    "multi30k-unsupervised": ("multi30k-unsupervised", LSTM),
}
WARM, STEPS = 30, 4
BATCHES = 200


def data_costs(trainer: Trainer) -> tuple[float, float]:
    """Return the seconds to make a batch, and the fraction of its tokens that are padding."""
    places, batches = count(1), []
    each = seconds(lambda: batches.append(trainer.passes(next(places))[0][0]), BATCHES)
    tokens = torch.cat([side.flatten() for b in batches for side in (b.source, b.target)])
    return each, (tokens == PAD).double().mean().item()


def measure(trainer: Trainer) -> dict[str, str]:
    """No batch is timed twice, because a CPU compiles bfloat16 kernels for each new shape."""
    kind = torch.bfloat16 if trainer.updaters[0].bfloat16 else torch.float32
    seconds(trainer.step, WARM if kind == torch.bfloat16 else 2)
    flops, steps, peaks = side_by_side(
        lambda: model_flops(trainer, range(trainer.progress.batch, trainer.progress.batch + STEPS)),
        partial(seconds, trainer.step, STEPS),
        partial(matmul_rate, kind, trainer.peers.device),
        rounds=3,
    )
    rates = ratios(flops, steps)
    waiting, padding = data_costs(trainer)
    fixed = getattr(trainer.method.model, "fixed_length", False)
    return {
        "Precision": str(kind).removeprefix("torch."),
        "GFLOP/s": f"{median(rates) / 1e9:.0f} of {median(peaks) / 1e9:.0f}",
        "Utilisation": spread(ratios(rates, peaks), ".0%"),
        "Waiting for data": f"{waiting / median(steps):.1%}",
        "Padding": "fixed length" if fixed else f"{padding:.1%}",
    }


def main() -> None:
    as_a_worker()
    given = arguments(__doc__).parse_args()
    torch.set_num_threads(1)
    precisions = ["float32", *["bfloat16"] * uses_bfloat16("fastest", torch.device("cpu"))]
    rows = [
        {
            "Job": name,
            **measure(bare_trainer(job, places(given) | more | {"train.precision": each})),
        }
        for name, (job, more) in CASES.items()
        for each in precisions
    ]
    show("Utilisation of the processor", rows)


if __name__ == "__main__":
    main()
