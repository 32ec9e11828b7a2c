"""Advisories are about the public index's packages, so a scan can't vouch for a wheel from elsewhere."""

import json
from argparse import Namespace
from contextlib import nullcontext
from types import SimpleNamespace

from rayflake.cli import scan
from rayflake.model.package import PUBLIC, FromFile, FromGit, FromIndex, Package
from rayflake.supply_chain.sbom import SPDX_FILE
from rayflake.supply_chain.sbom.components import bill_for
from rayflake.supply_chain.sbom.spdx import spdx_document
from rayflake.supply_chain.scan.grype import Answer, Finding
from support.projects import small_project

LOCKED = (
    Package("six", "1.0", PUBLIC),
    Package("in-house", "1.0+ours", FromIndex("https://wheels.example.com/simple")),
    Package("forked", "2.0", FromGit("https://example.com/forked.git", "0" * 40)),
    Package("vendored", "3.0", FromFile("vendored-3.0-py3-none-any.whl")),
)


def test_a_wheel_from_elsewhere_is_not_counted_as_checked_and_its_findings_still_count(tmp_path, monkeypatch, capsys):
    own = SimpleNamespace(name="app", version="0.1")
    listed = [{"type": "pypi", "name": each.name, "version": each.version} for each in (*LOCKED, own)]
    bill = bill_for({"name": "app", "image": "eks", "packages": listed}, {})
    (tmp_path / SPDX_FILE).write_text(json.dumps(spdx_document(bill)))
    # Stand-ins for the plan, the build and grype's answer. tests/e2e/test_scan.py has the real ones.
    build = SimpleNamespace(image=lambda: SimpleNamespace(sboms=lambda: tmp_path))
    finding = Finding("forked", "2.0", ("CVE-2020-1",), "high", ("2.1",), True)
    monkeypatch.setattr(scan, "make_plan", lambda _: SimpleNamespace(packages=LOCKED, own=(own,)), raising=False)
    monkeypatch.setattr(scan, "building", lambda *_: nullcontext(build))
    monkeypatch.setattr(scan, "require", lambda _: None)
    monkeypatch.setattr(scan, "ask_grype", lambda *_: Answer([finding], [], "today"))
    assert scan.run(Namespace(path=small_project(tmp_path / "project"), allowlist=None, variant=None, image="eks")) == 1
    output = capsys.readouterr().out
    assert output.startswith("Checked 1 of 5 packages")
    assert ":\n  app 0.1\n  forked 2.0\n  in-house 1.0+ours\n  vendored 3.0\n" in output
