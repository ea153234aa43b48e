"""A model folder as an MLflow model. Stored `MLmodel` files name this module: it must not move."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas
import torch

from denoisemt.base.errors import InputError
from denoisemt.base.storage.locations import Location
from denoisemt.translation.decoding import BATCH_SIZE
from denoisemt.translation.model_folder import TrainedModel
from denoisemt.translation.translator import Translator


def descriptor(folder: Location) -> str:
    """The `MLmodel` file for a model folder. It holds no code, and names no pickle."""
    from mlflow.models import Model as MlflowModel
    from mlflow.models import ModelSignature
    from mlflow.pyfunc import add_to_model
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    parameters = [ParamSpec(name, "string", "") for name in ("source", "target", "via")]
    signature = ModelSignature(
        outputs=Schema([ColSpec("string")]),
        params=ParamSchema([*parameters, ParamSpec("batch_size", "long", BATCH_SIZE)]),
    )
    languages = json.loads((folder / "config.json").read_bytes())["languages"]
    model = MlflowModel(signature=signature, metadata={"languages": languages})
    add_to_model(model, __name__)
    return str(model.to_yaml())


class _Predictor:
    def __init__(self, translator: Translator) -> None:
        self.translator = translator

    def predict(self, data: Any, params: Mapping[str, Any] | None = None) -> list[str]:
        """Lines, or a table of `text`. `source` and `target` are its columns, or in `params`."""
        given = {name: value for name, value in (params or {}).items() if value != ""}
        if isinstance(data, Mapping) and isinstance(data.get("text"), str):
            data = [data]
        table = pandas.DataFrame([data] if isinstance(data, str) else data).reset_index(drop=True)
        if table.empty:
            return []
        if len(table.columns) == 1:
            table.columns = ["text"]
        for name in ("text", "source", "target"):
            if name not in table and name not in given:
                raise InputError(
                    f"no {name} is given: pass lines and params={{'source': ..., 'target': ...}}, "
                    "or a table with the columns text, source and target"
                )
            table[name] = table.get(name, given.get(name))
            for row, value in enumerate(table[name]):
                if not isinstance(value, str):
                    raise InputError(f"row {row}: {name} is {value!r}, not text")
        answers = pandas.Series("", table.index)
        for (source, target), rows in table.groupby(["source", "target"]):
            answers[rows.index] = self.translator.translate(
                rows["text"],
                source,
                target,
                via=given.get("via"),
                batch_size=given.get("batch_size", BATCH_SIZE),
            )
        return list(answers)


def _load_pyfunc(path: str) -> _Predictor:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return _Predictor(Translator(TrainedModel.load(Path(path), device)))
