"""What a run takes from the model that `train.init_from` names."""

from dataclasses import asdict
from fnmatch import fnmatch
from typing import Any

from denoisemt.base.errors import InputError
from denoisemt.base.storage.locations import Location
from denoisemt.data.tokenizers.settings import TokenizerSettings
from denoisemt.data.vocabulary import Vocabulary
from denoisemt.models.registry import find_method
from denoisemt.translation.model_folder import find_model, read_config


class Origin:
    """Its settings and vocabulary. The workers load its weights."""

    def __init__(self, run: Location) -> None:
        self.folder = find_model(run)
        self._config = read_config(self.folder)
        self.languages: list[str] = self._config["languages"]
        self.vocabulary = Vocabulary.read(self.folder / "tokenizer.json", self.languages)
        self._kind = find_method(self._config["method"]["name"])

    def defaults(self) -> dict[str, dict[str, Any]]:
        """By section: the settings that stand unless the job gives others."""
        method = {k: v for k, v in self._config["method"].items() if k not in self._kind.per_corpus}
        return {"method": method, "decode": self._config["decode"]}

    def tokenizer(self) -> TokenizerSettings:
        size = max(32, self.vocabulary.size)
        return TokenizerSettings(size, "lossless" if self.vocabulary.lossless else "wordpiece")

    def check_name(self, name: object) -> None:
        if name != (own := self._config["method"]["name"]):
            raise InputError(f"{self.folder} is a model of method.name={own}, not {name}")

    def check(self, method: Any, languages: set[str]) -> None:
        stored = asdict(self._kind.Settings(**self._config["method"]))
        changes = [
            f"method.{key} is {stored[key]}, not {value}"
            for key, value in asdict(method).items()
            if value != stored[key] and not any(fnmatch(key, each) for each in self._kind.tunable)
        ]
        if changes:
            raise InputError(f"in {self.folder}, {'; '.join(changes)}; leave these out of the job")
        if unknown := languages - set(self.languages):
            raise InputError(
                f"{self.folder} knows {', '.join(self.languages)}, and fine-tuning cannot add "
                + ", ".join(sorted(unknown))
            )
