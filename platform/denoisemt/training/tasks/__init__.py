"""Training examples made from monolingual text."""
