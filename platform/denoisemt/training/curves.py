"""The metrics of the steps since the last log. They stay on the device until they are read."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from denoisemt.base.errors import TrainingError


class Curves:
    def __init__(self, values: dict[str, list[float]]) -> None:
        """Reading appends to `values`, by name."""
        self._values, self._unread = values, list[tuple[int, str, Tensor]]()

    def add(self, step: int, values: Mapping[str, Tensor]) -> None:
        self._unread += [(step, name, value) for name, value in values.items()]

    def read(self) -> dict[str, list[float]]:
        """Wait for the device, and refuse to go on if a value is not finite."""
        unread, self._unread = self._unread, []
        numbers = torch.stack([value for *_, value in unread]).tolist() if unread else []
        for (step, name, _), number in zip(unread, numbers, strict=True):
            if not math.isfinite(number):
                raise TrainingError(
                    f"{name.partition('/')[2]} is {number} at step {step}; "
                    "try a lower train.learning_rate"
                )
            self._values.setdefault(name, []).append(number)
        return self._values
