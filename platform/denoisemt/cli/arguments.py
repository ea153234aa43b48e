"""Arguments that several commands take."""

from typing import Annotated

from typer import Argument, Option

Job = Annotated[str, Argument(metavar="JOB", help="A YAML file, or a bundled job such as demo.")]
Run = Annotated[str, Argument(metavar="RUN", help="A run or its model: a folder, or a URI.")]
Overrides = Annotated[
    list[str] | None,
    Argument(metavar="[KEY=VALUE]...", help="Settings to override.", show_default=False),
]
Split = Annotated[str, Option("--set", help="test or valid.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Via = Annotated[str | None, Option(help="A third language to translate through.")]
Device = Annotated[str, Option(help="cpu, cuda, cuda:1... auto takes a GPU if there is one.")]
