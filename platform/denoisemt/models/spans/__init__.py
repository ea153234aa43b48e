"""Diffusion with deletion noise, in which all spans of a sentence grow at the same time."""
