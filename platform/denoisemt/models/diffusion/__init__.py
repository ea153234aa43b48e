"""Multinomial diffusion (Nachmani and Dovrat 2021) and its reparameterised recipe."""
