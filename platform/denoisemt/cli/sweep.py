import sys
from typing import Annotated

from typer import Argument

from denoisemt import api
from denoisemt.cli.arguments import Overrides
from denoisemt.cli.hints import shown, ui_command

Space = Annotated[
    str, Argument(metavar="SPACE", help="A YAML file, or a bundled one such as demo.")
]


def sweep(space: Space, overrides: Overrides = None) -> None:
    """Run a search space on Ray Tune, and report on it. Run again, it resumes."""
    try:
        done = api.sweep(space, overrides or ())
    except KeyboardInterrupt:
        print("Stopped. The same command resumes, and repeats no trial.", file=sys.stderr)
        raise
    print(done.report.markdown, "## In MLflow\n", sep="\n")
    for name, link in done.links.items():
        print(f"- {name.capitalize()}: {link}", flush=True)
    print(f"\nTables and plots:  {shown(done.report.folder)}", file=sys.stderr)
    if not done.tracking_uri.startswith("http"):
        ui = ui_command(done.tracking_uri, done.folder.parent)
        print(f"The links need:    {ui}", file=sys.stderr)
