"""The one training loop. It runs alone or under `torch.distributed`, without Ray."""
