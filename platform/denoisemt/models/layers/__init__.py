"""Neural networks that methods are built from."""
