"""Translating faster, for a little accuracy."""

import warnings
from dataclasses import replace

import torch

from denoisemt.base.errors import InputError
from denoisemt.translation.model_folder import TrainedModel

PRECISIONS = ("float32", "bfloat16", "int8")


def at_precision(model: TrainedModel, precision: str) -> TrainedModel:
    if precision not in PRECISIONS:
        raise InputError(f"the precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    if precision == "int8":
        if model.device.type != "cpu":
            raise InputError("int8 is for the CPU; on a GPU, use bfloat16")
        with warnings.catch_warnings(action="ignore"):  # torch means to move it to another package
            torch.ao.quantization.quantize_dynamic(model.method, {torch.nn.Linear}, inplace=True)
    return replace(model, bfloat16=precision == "bfloat16")
