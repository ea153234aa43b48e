import json
from dataclasses import asdict
from typing import Annotated

from typer import Option

from denoisemt import api
from denoisemt.cli.arguments import Device, Json, Overrides, Run, Split, Via


def evaluate(
    run: Run,
    overrides: Overrides = None,
    split: Split = "test",
    shuffle_sources: Annotated[
        bool, Option("--shuffle-sources", help="A control: give each line another's source.")
    ] = False,
    via: Via = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Score a model in every direction of a held-out set."""
    scores = api.evaluate(
        run, overrides or (), split=split, shuffle_sources=shuffle_sources, via=via, device=device
    )
    if as_json:
        print(json.dumps([asdict(row) for row in scores], indent=2))
        return
    from denoisemt.evaluation.tables import scores_markdown

    print(scores_markdown(scores))
