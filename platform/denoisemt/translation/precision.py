"""Preparing a model only to translate. A lower precision is faster, and a little less exact."""

import warnings
from dataclasses import replace

import torch

from denoisemt.base.errors import InputError
from denoisemt.models.layers.encoder_decoder import EncoderDecoder
from denoisemt.models.layers.freezing import freeze
from denoisemt.translation.model_folder import TrainedModel

PRECISIONS = ("float32", "bfloat16", "int8")


def at_precision(trained: TrainedModel, precision: str) -> TrainedModel:
    if precision not in PRECISIONS:
        raise InputError(f"the precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
    if precision == "float32" and isinstance(trained.model.network, EncoderDecoder):
        freeze(trained.model.network)
    if precision == "int8":
        if trained.device.type != "cpu":
            raise InputError("int8 is for the CPU; on a GPU, use bfloat16")
        if torch.backends.quantized.engine == "none":  # as on Apple Silicon
            torch.backends.quantized.engine = "qnnpack"
        # torch.ao is deprecated, but torch has no other public int8 layer for CPUs.
        with warnings.catch_warnings(action="ignore"):
            torch.ao.quantization.quantize_dynamic(trained.model, {torch.nn.Linear}, inplace=True)
    return replace(trained, bfloat16=precision == "bfloat16")
