"""Moving tensors to a GPU without waiting for it.

The host queues a GPU's work and runs ahead. Reading a value back, or any shape that depends on
one, makes it wait. So shapes and indices are worked out on the host, and sent with `to_device`.
"""

import torch
from torch import Tensor


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    if not tensor.is_cpu or device.type == "cpu":
        return tensor.to(device)
    pinned = tensor.pin_memory() if torch.backends.cuda.is_built() else tensor
    return torch.empty_like(tensor, device=device).copy_(pinned, non_blocking=True)
