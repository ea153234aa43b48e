"""Inducing a bilingual lexicon and aligned embeddings without parallel text."""
