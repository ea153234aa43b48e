"""A generated corpus in English, German and French. Its scores say nothing of real text."""
