import sys
from typing import Annotated, Literal

from typer import Argument, Option

from denoisemt import api
from denoisemt.cli.hints import shown


def report(
    sweep: Annotated[
        str, Argument(metavar="SWEEP", help="A sweep's folder or URI, or its name in runs/.")
    ],
    form: Annotated[
        Literal["markdown", "csv", "latex"], Option("--format", help="What to print.")
    ] = "markdown",
    output: Annotated[str | None, Option(help="Where to write, if not in SWEEP/report.")] = None,
) -> None:
    """Print a sweep's tables, and write them in every format, with plots."""
    written = api.report(sweep, output=output)
    print(getattr(written, form), end="", flush=True)
    print(f"\nTables and plots:  {shown(written.folder)}", file=sys.stderr)
