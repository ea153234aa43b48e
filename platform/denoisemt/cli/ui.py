from typing import Annotated

from typer import Argument, Option

from denoisemt import api


def ui(
    root: Annotated[str, Argument(metavar="[ROOT]", help="The runs' run.root.")] = "runs",
    uri: Annotated[str | None, Option(help="A tracking URI, in place of ROOT's store.")] = None,
    port: Annotated[int, Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000,
) -> None:
    """Serve MLflow's UI, and print the link to the runs."""
    api.ui(root, uri=uri, port=port)
