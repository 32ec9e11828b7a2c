"""Judges what default.nix computed. `nix build .#checks.x86_64-linux.nix` runs this."""

import json
import os
from pathlib import Path

import pytest

ANSWERS = json.loads(Path(os.environ["NIX_ANSWERS"]).read_bytes())


@pytest.mark.parametrize("name", ANSWERS["examples"])
def test_example(name):
    actual, expected = ANSWERS["examples"][name]
    assert actual == expected
