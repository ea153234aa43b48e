"""What the public functions do with a run: train it, resume it, score it."""
