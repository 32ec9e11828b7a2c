"""The flake's own outputs read plans/, and never the locks."""

from pathlib import Path

from rayflake.plan.renew_stock import stock_plans

ROOT = Path(__file__).parents[2]


def test_the_committed_plans_are_those_of_the_locks():
    committed = {file.name: file.read_text().splitlines() for file in (ROOT / "plans").iterdir()}
    fresh = {name: text.splitlines() for name, text in stock_plans(ROOT).items()}
    assert committed == fresh, "Run `python -m rayflake.plan.renew_stock` in the tools shell."
