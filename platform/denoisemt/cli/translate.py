import sys
from typing import Annotated

from typer import Option

from denoisemt import api
from denoisemt.cli.arguments import Device, Overrides, Run, Via
from denoisemt.data.lines import decode_lines


def translate(
    run: Run,
    source: Annotated[str, Option("--from", help="The input's language.")],
    target: Annotated[str, Option("--to", help="The language to write.")],
    overrides: Overrides = None,
    batch_size: Annotated[int, Option(help="Sentences decoded together.")] = 64,
    via: Via = None,
    show_steps: Annotated[
        bool, Option("--show-steps", help="Print each draft, from noise on, to standard error.")
    ] = False,
    device: Device = "auto",
    precision: Annotated[str, Option(help="float32, or for speed bfloat16 or int8.")] = "float32",
) -> None:
    """Translate standard input to standard output, line for line."""
    translator = api.load(run, overrides or (), device=device, precision=precision)
    lines = decode_lines(sys.stdin.buffer, "standard input")
    if show_steps:
        for line in lines:
            drafts = translator.steps(line, source, target, via=via)
            for step, draft in enumerate(drafts):
                print(f"{step:>4}  {draft}", file=sys.stderr, flush=True)
            print(drafts[-1], flush=True)
        return
    # Someone who is typing waits for each answer.
    size = min(batch_size, 1) if sys.stdin.isatty() else batch_size
    for answer in translator.stream(lines, source, target, via=via, batch_size=size):
        print(answer, flush=True)
