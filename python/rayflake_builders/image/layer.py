"""Builds one layer from conda packages, store folders and a table of files."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from rayflake_builders.bytecode import compile_folder
from rayflake_builders.conda.activation import activated_variables
from rayflake_builders.conda.link import link_package
from rayflake_builders.image.archives import step_entries, unpacked_entries
from rayflake_builders.wheel.declarations import declarations_in
from rayflake_builders.write_files import write_files
from rayflake_core.errors import BuildError
from rayflake_core.layers.blob import write_blob
from rayflake_core.layers.contents import BlobWriter, Contents
from rayflake_core.layers.tar import Entry, folders_above
from rayflake_core.trees import make_room


def _add_files(contents: Contents, files: dict[str, dict[str, Any]], scratch: Path) -> None:
    write_files(files, scratch)
    for name, file in files.items():
        written = scratch / name.lstrip("/")
        source = None if file.get("directory") else written
        entry = Entry(source, written.lstat().st_mode & 0o7777, file.get("ids", "0:0"))
        contents.add("/" + name.lstrip("/"), entry, "rayflake")


def _as_links(contents: Contents, root: Path) -> Path:
    """The layer so far as one tree, for programs that must walk it."""
    for path, entry in contents.entries.items():
        if isinstance(entry.source, Path):
            make_room(root / path.lstrip("/")).symlink_to(entry.source)
    return root


def _add_bytecode(contents: Contents, spec: dict[str, Any], root: Path) -> None:
    for folder in spec["compile"]:
        compile_folder(spec["python"], root / folder.lstrip("/"), root, "/")
    for file in sorted(root.rglob("__pycache__/*.pyc")):
        if not file.is_symlink():
            contents.add(f"/{file.relative_to(root)}", Entry(file, 0o644), "rayflake")


def build_with(writer: BlobWriter, spec: dict[str, Any], out: Path) -> None:
    contents, scratch = Contents(), Path.cwd()
    for package in spec["packages"]:
        # Each has a folder to itself, so that the summary knows whose a file is.
        linked = scratch / "packages" / package["name"]
        link_package(package, linked, "/usr")
        contents.add_tree(linked, "/usr", f"conda:{package['name']}")
    for wheel in spec["wheels"]:
        # Imported late: other layers don't have its library.
        from rayflake_builders.wheel.install import build as install_wheel

        install_wheel(wheel, scratch / "wheels" / wheel["name"])
        spec["trees"].append(
            {"source": scratch / "wheels" / wheel["name"], "target": "/usr", "owner": f"pypi:{wheel['name']}"}
        )
    for tree in spec["trees"]:
        contents.add_tree(Path(tree["source"]), tree["target"], tree["owner"])
    for number, archive in enumerate(spec["archives"]):
        for path, entry in unpacked_entries(archive, scratch / "archives" / str(number)).items():
            contents.add(path, entry, f"files:{archive['target']}")
    _add_files(contents, spec["files"], scratch / "files")
    for folder in sorted(folders_above(contents.entries)) if spec["archives"] else ():
        if contents.entries.get(folder, Entry()).source:
            raise BuildError(f"files: {folder} would be both a folder and a file or link. Unpack into another folder.")
    if step := spec["step"]:
        for path, entry in step_entries(Path(step["result"]), scratch / "step").items():
            contents.add(path, entry, f"step:{step['name']}")

    if spec["compile"]:
        _add_bytecode(contents, spec, _as_links(contents, scratch / "compiled"))
    variables = {}
    if spec["shell"]:
        scripts = [scratch / "packages" / package["name"] for package in spec["packages"]]
        variables = activated_variables(scripts, _as_links(contents, scratch / "active") / "usr", Path(spec["shell"]))
    contents.write(spec["name"], out, spec["compression"], writer, environment=variables)
    wheels = [tree for tree in spec["trees"] if tree["owner"].startswith("pypi:")]
    declared = {tree["owner"].removeprefix("pypi:"): declarations_in(Path(tree["source"])) for tree in wheels}
    if step:
        # So that an edit can tell, with no summary, whether its files meet the step's.
        in_workspace = [
            path for path, each in contents.entries.items() if each.source and path.startswith("/workspace/")
        ]
        (out / "workspace.json").write_text(json.dumps([path.removeprefix("/workspace/") for path in in_workspace]))
    (out / "declared.json").write_text(json.dumps(declared))


def build(spec: dict[str, Any], out: Path) -> None:
    writer = partial(write_blob, blob=out / "layer", compression=spec["compression"], long_window=spec["longWindow"])
    build_with(writer, spec, out)
