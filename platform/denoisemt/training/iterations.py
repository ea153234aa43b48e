"""Validation scores by iteration, for a method that learns in iterations."""

from collections.abc import Sequence

import pandas

from denoisemt.training.history import Record


def iterations_frame(records: Sequence[Record]) -> pandas.DataFrame:
    """Return a row for each iteration's end, for the chosen model and for the last step."""
    validations = [record for record in records if "valid/iteration" in record]
    if not validations:
        return pandas.DataFrame()
    last, chosen = validations[-1]["step"], validations[-1].get("valid/best_step")
    return pandas.DataFrame(
        {
            "iteration": record["valid/iteration"],
            "step": record["step"],
            "round trip": record["valid/round_trip"],
            "copy rate": record["valid/copy_rate"],
            **{
                f"{name.split('/')[1]} bleu": value
                for name, value in record.items()
                if name.endswith("/bleu") and name != "valid/bleu"
            },
            "chosen": record["step"] == chosen,
        }
        for record in validations
        if float(record["valid/iteration"]).is_integer() or record["step"] in (last, chosen)
    )


def iterations_markdown(frame: pandas.DataFrame) -> str:
    names = [
        f"{round(each, 2):g}" if each else "0 (the first translator)" for each in frame["iteration"]
    ]
    shown = frame.assign(iteration=names, chosen=["yes" * each for each in frame["chosen"]])
    formats = ["g", "g", ".2f", ".1%", *[".2f"] * (len(frame.columns) - 4)]
    table: str = shown.to_markdown(index=False, floatfmt=formats)
    return f"On validation text:\n\n{table}"
