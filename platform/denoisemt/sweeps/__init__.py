"""Sweeps: a search space, its trials, and their tables and plots."""
