"""A command to a file. Each parses its arguments, calls the API and prints."""
