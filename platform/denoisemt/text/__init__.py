"""Tokenizers and language tags."""
