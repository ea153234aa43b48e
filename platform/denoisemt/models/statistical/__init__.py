"""The first translator of the unsupervised method, which needs no network."""
