import json

from denoisemt import api
from denoisemt.cli.arguments import Job, Json, Overrides


def prepare(job: Job, overrides: Overrides = None, as_json: Json = False) -> None:
    """Read, clean and tokenize a job's data, and count the pairs kept and dropped."""
    counts = api.prepare(job, overrides or ())
    if as_json:
        print(json.dumps(counts, indent=2))
        return
    for count in counts:
        reasons = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in count["reasons"].items())
        print(
            f"{'-'.join(count['languages'])} {count['split']}: {count['kept']:,} kept, "
            f"{count['dropped']:,} dropped" + (f" ({reasons})" if reasons else "")
        )
