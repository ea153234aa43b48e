"""`python -m denoisemt` is the `denoisemt` command."""

from denoisemt.cli.main import main

main()
