"""What a backend or a step wrote into the image's /workspace, which the project's folder hides once it is mounted.

It is mounted elsewhere, and rayflake_node/generated_modules.py imports from there. In the project's folder it would
replace what the user built for the host, and the next build would take it for source.
"""

import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

from rayflake.image.build import Build
from rayflake.registry.image import Layout, path_of
from rayflake.run.additions import Mount
from rayflake_core.layers.step_results import sha256_of
from rayflake_core.layers.tar import WHITEOUT
from rayflake_node.generated_modules import GENERATED, WORKSPACE

_FILES, _PATH_FILE = "files", "workspace-generated.pth"
_START = "import rayflake_node.generated_modules; rayflake_node.generated_modules.install()\n"


def _write_generated(oci: Path, build: Build, target: Path) -> list[str]:
    for_backend = build.files.own_source.files if build.files.own_source else []
    sources = {*build.files.code.files, *for_backend}
    # One that the user built for the host, and git doesn't ignore, counts as source until the backend replaces it.
    libraries = build.own_source_digests([name for name in for_backend if name.endswith(".so")])
    image, names = Layout(str(oci), oci), []
    for layer in (
        layer for layer in image.layers if layer.name.startswith("step") or (layer.name == "code" and for_backend)
    ):
        for member, stream in image.members(layer):
            path = PurePosixPath(path_of(member.name))
            if not (stream and path.is_relative_to(WORKSPACE)) or path.name.startswith(WHITEOUT):
                continue
            if (name := str(path.relative_to(WORKSPACE))) in sources and name not in libraries:
                continue
            # A step may have left a model's weights, which need not fit in memory.
            with (copy := target.with_name("copy")).open("wb") as file:
                shutil.copyfileobj(stream, file)
            if name in libraries and libraries[name] == sha256_of(copy):
                copy.unlink()
                continue
            names.append(name)
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            copy.replace(target / name)
    return names


def extract_generated(oci: Path, build: Build, folder: Path) -> None:
    """`folder` appears whole, or not at all."""
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        names = _write_generated(oci, build, new / _FILES)
        if names:
            (new / _PATH_FILE).write_text(_START)
        for path in new.rglob("*"):
            path.chmod(0o755)
        # Another run may have been quicker.
        with suppress(OSError):
            new.rename(folder)
    if others := [name for name in names if not name.endswith((".py", ".pyi", ".so"))]:
        print(
            f"warning: the build generated files that are no modules, such as {others[0]}. In this container they "
            f"are in {GENERATED}, not {WORKSPACE}. If the code opens one, copy it from there into the project.",
            file=sys.stderr,
        )


def generated_mounts(folder: Path, python: str) -> list[Mount]:
    if not (folder / _FILES).exists():
        return []
    return [
        Mount(folder / _FILES, GENERATED, read_only=True),
        Mount(folder / _PATH_FILE, f"/usr/lib/python{python}/site-packages/{_PATH_FILE}", read_only=True),
    ]
