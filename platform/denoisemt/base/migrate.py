"""Bring what older releases stored up to date, as it is read. No other module knows of them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# Every diffusion model once had the same keys, and stored even those that meant nothing to it.
_MULTINOMIAL = ("schedule", "timesteps", "time_embedding", "length")
_UNALIGNED = ("objective", "auxiliary_weight", "time_sampling", "length_weight")
_UNUSED_KEYS = {
    "deletion": (*_MULTINOMIAL, *_UNALIGNED, "softmax_sample", "sampler", "pace", "apart"),
    "aligned": (*_UNALIGNED, "decoder_tag", "end_penalty"),
    "predicted": ("decoder_layers", "softmax_sample", "end_penalty"),
    "fixed": ("decoder_layers", "softmax_sample", "end_penalty"),
}


def job(tree: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings of a `config.yaml` or a `job.yaml`, wherever it was copied to.

    Only such a file has every key, so a job that a person wrote is returned as it is.
    """
    rare = {"cluster": "max_restarts", "tokenizer": "sample_size", "train": "max_copy_rate"}
    keys = (*rare.items(), ("method", "name"))
    stored = all(isinstance(tree.get(name), dict) and key in tree[name] for name, key in keys)
    return _method_and_decode(tree) if stored else dict(tree)


def open_choices(sweep: Mapping[str, Any]) -> dict[str, str]:
    """Return the diffusion model that a stored sweep's trials got if they named none."""
    if not sweep or "data.min_hold_out" in sweep:
        return {}
    spans = "method.encoder_tags" in sweep and sweep.get("run.defaults") != "fixed"
    return {"method.noise": "deletion" if spans else "mask", "method.length": "predicted"}


def model_config(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return the content of a model's `config.json`."""
    config = _method_and_decode(content)
    return {"model": config["method"].get("model", config["method"]["name"])} | config


def progress(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's progress. Fine-tuning once added its token counts to the parent's."""
    return {"sums_token_counts": True, **content}


def statistics(path: Path, orthographies: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arrays of a cached first translator. It was once a folder that held the text."""
    import numpy
    from safetensors.numpy import load_file

    if path.is_file():
        return load_file(path)
    arrays = load_file(path / "arrays.safetensors")
    for language, words in json.loads((path / "words.json").read_bytes()).items():
        text, size = arrays.pop(f"text {language}").astype(numpy.int64), len(words) + 2
        keys = (text[:-2] * size + text[1:-1]) * size + text[2:]
        found = numpy.unique(keys[keys % size**2 < size**2 - 1], return_counts=True)
        arrays[f"trigrams {language}"], arrays[f"counts {language}"] = found
        written = json.dumps([words, orthographies[language]]).encode()
        arrays[f"words {language}"] = numpy.frombuffer(written, numpy.uint8)
    return arrays


def _method_and_decode(tree: Mapping[str, Any]) -> dict[str, Any]:
    method = dict(tree["method"])
    if method["name"] == "unsupervised":
        method.setdefault("model", "recurrent")
    kind = "deletion" if method.get("noise") == "deletion" else method.get("length")
    unused = _UNUSED_KEYS.get(str(kind), ()) if "noise" in method else ()
    sections = {"method": method, "decode": tree.get("decode") or {}}
    return dict(tree) | {
        name: {key: value for key, value in section.items() if key not in unused}
        for name, section in sections.items()
    }
