import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from denoisemt import api
from denoisemt.cli.arguments import Json


def score(
    hypotheses: Annotated[Path, Argument(metavar="HYP", help="Translations, one to a line.")],
    references: Annotated[list[Path], Argument(metavar="REF...", help="Their references.")],
    language: Annotated[str, Option(help="Their language: zh, ja and ko have tokenizers.")] = "",
    as_json: Json = False,
) -> None:
    """Score translations with sacreBLEU's defaults, on the text as given."""
    scores = api.score(hypotheses, *references, language=language)
    if as_json:
        print(json.dumps(asdict(scores), indent=2))
        return
    print(f"SacreBLEU {scores.sacrebleu:.2f}  TER {scores.ter:.2f}  chrF {scores.chrf:.2f}")
    print(*scores.signature.split(" "), sep="\n")
