import json

from denoisemt import api
from denoisemt.cli.arguments import Job, Json, Overrides


def prepare(job: Job, overrides: Overrides = None, as_json: Json = False) -> None:
    """Read, clean and tokenize a job's data, and count the pairs kept and dropped."""
    from denoisemt.data.counts import count_text

    counts = api.prepare(job, overrides or ())
    if as_json:
        print(json.dumps(counts, indent=2))
        return
    for count in counts:
        print(count_text(count))
        for language, tokens in count["tokens"].items():
            print(
                f"  {language}: {tokens['mean_length']:.1f} tokens a line, "
                f"{tokens['max_length']} at most, {tokens['unknown_rate']:.2%} unknown"
            )
