"""Builds static Go programs from a module and its vendored dependencies."""

from pathlib import Path
from typing import Any

from rayflake_build.programs import run
from rayflake_build.trees import copy_tree


def build(spec: dict[str, Any], out: Path) -> None:
    work = Path.cwd()
    copy_tree(Path(spec["module"]), work / "module")
    copy_tree(Path(spec["vendor"]), work / "module/vendor")
    environment = {"HOME": str(work), "TMPDIR": str(work), "CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}
    command = [f"{spec['go']}/bin/go", "build", "-trimpath", "-o", f"{out}/bin/", *spec["packages"]]
    run(command, "compile nix2container", cwd=work / "module", env=environment)
