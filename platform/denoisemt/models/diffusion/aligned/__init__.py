"""Multinomial diffusion on a canvas that is aligned with the source: `method.length=aligned`."""
