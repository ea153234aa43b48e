"""Load a model folder as an MLflow model. Stored `MLmodel` files name this module."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import BAD_REQUEST

import denoisemt
from denoisemt.base.errors import InputError

COLUMNS = ("text", "source", "target")
TRANSLATION = "translation"  # the column that `score_pairs` scores
USAGE = (
    "pass a list of lines and params={'source': ..., 'target': ...}, "
    "or a table with the columns text, source and target; score_pairs also needs translation"
)


class RequestError(MlflowException, InputError):
    """A mistake in the input. MLflow's server shows the text of its own exceptions only."""


class _Predictor:
    def __init__(self, path: str) -> None:
        # MLflow's server passes no option to a model, so the environment names the plug-ins.
        plugins = filter(None, os.environ.get("DENOISEMT_PLUGINS", "").split(os.pathsep))
        self.translator = denoisemt.load(path, plugins=plugins)

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> list[Any]:
        """Return an answer for each line or row of `data`, in order."""
        options = {name: value for name, value in (params or {}).items() if value != ""}
        languages = {name: options.pop(name) for name in COLUMNS[1:] if name in options}
        scoring, count = options.pop("score_pairs", False), options.pop("nbest", 0)
        try:
            if scoring and (count or options.keys() - {"batch_size"}):
                raise InputError("score_pairs cannot be combined with nbest, glossary or via")
            if "glossary" in options:
                options["glossary"] = _terms(options["glossary"])
            table = _table(data, languages, (*COLUMNS, TRANSLATION) if scoring else COLUMNS)
            answers: dict[int, Any] = {}
            for way, rows in table.groupby(["source", "target"]):
                translator, lines = self.translator, rows["text"]
                found: list[Any]
                if scoring:
                    found = translator.score_pairs(lines, rows[TRANSLATION], *way, **options)
                elif count:
                    found = [
                        *map(asdict, translator.nbest(lines, way[0], way[1], count, **options))
                    ]
                else:
                    found = translator.translate(lines, *way, **options)
                answers.update(zip(rows.index, found, strict=True))
        except InputError as error:
            raise RequestError(str(error), BAD_REQUEST) from None
        return [answers[row] for row in table.index]


def _terms(glossary: str) -> dict[str, str]:
    """A request holds the terms themselves, because it must not name a file on the server."""
    with suppress(ValueError, RecursionError):
        if isinstance(terms := json.loads(glossary), dict):
            return terms
    raise InputError(f"glossary must be a JSON object of terms, not {glossary!r:.60}")


def _table(data: Any, languages: Mapping[str, str], columns: tuple[str, ...]) -> pandas.DataFrame:
    """Return any form of input as a table whose `columns` hold only text."""
    data = _without_arrays(data)
    if isinstance(data, Mapping) and not any(map(pandas.api.types.is_list_like, data.values())):
        data = [data]
    try:
        table = pandas.DataFrame([data] if isinstance(data, str) else data, dtype=object)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"the input is neither lines nor a table ({error}): {USAGE}") from None
    if not len(table):
        return pandas.DataFrame(columns=columns)
    if len(table.columns) == 1:
        table.columns = ["text"]
    table = table.reset_index(drop=True)
    for name in columns:
        if name not in table and name not in languages:
            raise InputError(f"no {name} is given: {USAGE}")
        table[name] = table.get(name, languages.get(name))
        for row, value in enumerate(table[name]):
            # JSON can spell half of a surrogate pair, which no tokenizer accepts.
            if not isinstance(value, str) or value.encode(errors="replace").decode() != value:
                raise InputError(f"row {row}: {name} is {value!r}, not text; send a JSON string")
    return table


def _without_arrays(data: Any) -> Any:
    """Undo the server's conversion of each JSON value to a NumPy array."""
    if isinstance(data, Mapping):
        return {name: _without_arrays(value) for name, value in data.items()}
    if isinstance(data, list):
        return [_without_arrays(value) for value in data]
    return data.tolist() if isinstance(data, np.ndarray) else data


_load_pyfunc = _Predictor  # the name that MLflow calls, with the model's folder
