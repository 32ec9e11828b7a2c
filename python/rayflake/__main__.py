"""`python -m rayflake`."""

import sys
from pathlib import Path

# Python puts the current folder first, where a project's build.py would be taken for a library of ours.
if Path(sys.path[0]) == Path.cwd() != Path(__file__).parents[1]:
    del sys.path[0]

from rayflake.cli import main

raise SystemExit(main())
