"""`python -m rayflake`."""

from rayflake.cli import main

raise SystemExit(main())
