"""The `denoisemt` command."""
