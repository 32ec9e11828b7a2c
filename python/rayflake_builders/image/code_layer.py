"""Builds the layer with the project's code, in /workspace, where its own packages are installed as editable."""

import json
import os
import re
from pathlib import Path, PurePosixPath
from typing import Any

from rayflake_builders.wheel.install import complete_record, install
from rayflake_core.layers.blob import Entry, write_blob
from rayflake_core.layers.contents import Contents
from rayflake_core.static_metadata import import_roots, write_metadata_wheel
from rayflake_core.trees import copy_file, copy_tree, files_under

# Ray puts an uploaded working_dir on PYTHONPATH, which is enough for a flat layout alone. This line of a .pth file
# adds its source folders too, ahead of the image's.
_UPLOADED_FIRST = (
    "import os, sys; sys.path += [os.path.join(entry, root) for entry in os.environ.get('PYTHONPATH', '').split(':')"
    " if '/working_dir_files/' in entry for root in {roots!r}]\n"
)


def source_root(top: Path, package_folder: Path) -> Path | None:
    """The folder that holds the source of an installed package or module."""
    modules = [file for file in (files_under(top) if top.is_dir() else [top]) if file.suffix == ".py"]

    def modules_in(root: Path) -> int:
        pairs = ((module, root / module.relative_to(top.parent)) for module in modules)
        return sum(source.is_file() and source.read_bytes() == module.read_bytes() for module, source in pairs)

    # An example or a test may have a folder of the same name, with the same empty __init__.py.
    candidates = sorted(package_folder.rglob(top.name), key=lambda found: (len(found.parts), found))
    best = max((candidate.parent for candidate in candidates), key=modules_in, default=None)
    return best if best and modules_in(best) else None


def _move_to_workspace(site_packages: Path, package_folder: Path) -> list[Path]:
    """Leaves one copy of each built package: its source, with what the build made beside it. Returns their roots."""
    roots = []
    for top in sorted(site_packages.iterdir()):
        if root := source_root(top, package_folder):
            roots.append(root)
            for file in list(files_under(top)) if top.is_dir() else [top]:
                copy_file(file, root / file.relative_to(site_packages))
                file.unlink()
    return roots


def _install_own(own: dict[str, Any], python: str, workspace: Path, prefix: Path) -> list[Path]:
    """Returns the folders that it is imported from."""
    folder, pyproject = workspace / own["path"], json.loads(own["pyproject"])
    if own["wheel"]:
        (wheel,) = Path(own["wheel"]).glob("*.whl")
    else:
        wheel = write_metadata_wheel(own["name"], own["version"], pyproject, Path.cwd())
    spec = {"name": own["name"], "pythonVersion": python, "leaveOut": [], "unused": []}
    record = install(wheel, wheel.name, spec, prefix)
    site_packages = record.parent.parent
    if own["wheel"]:
        roots = _move_to_workspace(site_packages, folder)
    else:
        roots = [folder / root for root in import_roots(own["name"], pyproject, folder)]
    origin = {"url": Path("/workspace", own["path"]).as_uri(), "dir_info": {"editable": True}}
    record.with_name("direct_url.json").write_text(json.dumps(origin))
    complete_record(record, site_packages, patched=False)
    return roots


def _path_file(roots: list[Path], workspace: Path) -> str:
    names = list(dict.fromkeys(os.path.relpath(root, workspace) for root in roots))
    # A line break would start a line of the .pth file that Python runs.
    names = [name for name in names if not re.search(r"[\r\n]", name)]
    below = [name for name in names if name != "."]
    lines = [_UPLOADED_FIRST.format(roots=below)] if below else []
    return "".join(lines + [f"{PurePosixPath('/workspace', name)}\n" for name in names])


def build(spec: dict[str, Any], out: Path) -> None:
    contents, workspace = Contents(), Path("workspace").resolve()
    workspace.mkdir()
    if spec["code"]:
        copy_tree(Path(spec["code"]), workspace)

    roots = [workspace / "src"] if (workspace / "src").is_dir() else []
    for own in spec["own"]:
        prefix = Path("installed", own["name"]).resolve()
        roots += _install_own(own, spec["pythonVersion"], workspace, prefix)
        contents.add_tree(prefix, "/usr", "project")
    if roots:
        path_file = Path("workspace.pth").resolve()
        path_file.write_text(_path_file(roots, workspace))
        site_packages = f"/usr/lib/python{spec['pythonVersion']}/site-packages"
        contents.add(f"{site_packages}/{path_file.name}", Entry(path_file, 0o644), "project")

    contents.add_tree(workspace, "/workspace", "project", spec["ids"])
    # Open to all, since a pod may run under any id.
    for folder, _, _ in os.walk(workspace):
        path = PurePosixPath("/workspace", os.path.relpath(folder, workspace))
        contents.add(str(path), Entry(None, 0o1777, spec["ids"]), "project")
    compression = spec["compression"]
    contents.write("code", out, compression, lambda entries: write_blob(entries, out / "layer", compression))
