"""Running a program or a script in this environment plus a few variables."""

import os

from support import process


def run(*command, env=None, **options):
    return process.run(*command, env=os.environ | (env or {}), **options)


def bash(script, **options):
    """The script's output, stripped. Any command that fails, fails the test."""
    return run("bash", "-euo", "pipefail", "-c", script, **options).stdout.strip()
