"""Declaring settings, and reading them from job files and `key=value` arguments."""
