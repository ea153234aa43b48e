"""The start: word translations and aligned embeddings, found without parallel text."""
