"""Ways of learning to translate. No method imports another."""
