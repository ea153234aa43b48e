import json
from dataclasses import asdict

from denoisemt import api
from denoisemt.cli.arguments import Json, Overrides, Run, Split


def compare(
    first: Run,
    second: Run,
    overrides: Overrides = None,
    split: Split = "test",
    as_json: Json = False,
) -> None:
    """Test whether two runs' scores differ, by sacreBLEU's paired bootstrap."""
    rows = api.compare(first, second, overrides or (), split=split)
    if as_json:
        print(json.dumps([asdict(row) for row in rows], indent=2))
        return
    from denoisemt.evaluation.tables import differences_markdown

    print(differences_markdown(rows))
