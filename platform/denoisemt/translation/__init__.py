"""The model folder, and the translator that loads it."""
