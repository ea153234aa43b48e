"""Many runs from one file: choosing them, running them, and gathering their scores."""
