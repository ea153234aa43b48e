"""The two kinds of tokenizer, and how each is learned from text."""
