"""A left-to-right transformer: the yardstick that diffusion is measured against."""
