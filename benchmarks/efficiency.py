"""How near each method's step comes to the rate at which this machine multiplies matrices.

    python benchmarks/efficiency.py ROOT [--data MULTI30K]

One worker with one thread, as each of a job's two has on two cores.
"""

from functools import partial
from itertools import count

import torch

from denoisemt.text.vocabulary import PAD
from denoisemt.training.loop import Trainer
from denoisemt.training.update import uses_bfloat16
from measuring import (
    arguments,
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

WIDE = {"method.width": 512, "method.heads": 8, "method.layers": 1}
CASES = {
    "multi30k-diffusion": ("multi30k-diffusion", {}),
    "multi30k-autoregressive": ("multi30k-autoregressive", {}),
    "multi30k-diffusion-paper": ("multi30k-diffusion-paper", {}),
    "multi30k-diffusion, at width 512": ("multi30k-diffusion", WIDE),
    "multi30k-unsupervised": ("multi30k-unsupervised", {}),
}
STEPS = 3
BATCHES = 200


def data_costs(trainer: Trainer) -> tuple[float, float]:
    """Seconds to make a batch, and the share of its tokens that are padding."""
    places, batches = count(1), []
    each = seconds(lambda: batches.append(trainer.passes(next(places))[0][0]), BATCHES)
    tokens = torch.cat([side.flatten() for b in batches for side in (b.source, b.target)])
    return each, (tokens == PAD).double().mean().item()


def measure(trainer: Trainer) -> dict[str, str]:
    """Every round repeats the batches whose operations were counted."""
    kind = torch.bfloat16 if trainer.updaters[0].bfloat16 else torch.float32
    flops = model_flops(trainer, STEPS)

    def step() -> float:
        trainer.progress.batch = 0
        return seconds(trainer.step, STEPS)

    step()
    steps, peaks = side_by_side(step, partial(matmul_rate, kind, trainer.peers.device))
    rates = [flops / each for each in steps]
    waiting, padding = data_costs(trainer)
    fixed = getattr(trainer.method, "fixed", False)
    return {
        "Precision": str(kind).removeprefix("torch."),
        "GFLOP/s": f"{max(rates) / 1e9:.0f} of {max(peaks) / 1e9:.0f}",
        "Share of the matrix rate": spread(ratios(rates, peaks), ".0%"),
        "Waiting for data": f"{waiting / min(steps):.1%}",
        "Padding": "fixed length" if fixed else f"{padding:.1%}",
    }


def main() -> None:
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
    show("The limit", rows)


if __name__ == "__main__":
    main()
