"""Run `denoisemt reproduce` as a script, for `ray job submit`.

python jobs/reproduce.py SCALE [--table NAME ...] [--format FORMAT] [KEY=VALUE ...] > tables.md
"""

import sys

from denoisemt.cli.main import main

if __name__ == "__main__":
    sys.argv.insert(1, "reproduce")
    main()
