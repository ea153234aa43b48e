"""A generated corpus in English, German and French. It shows learning, and never quality."""
