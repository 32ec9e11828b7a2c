"""Has a backend install a package of the project's as editable. rayflake_core/layers/code.py reads the result."""

import filecmp
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from rayflake_builders.patchelf import Patchelf
from rayflake_builders.wheel.from_source import KNOWS_NO_VERSION, Backend, Spec, make_portable
from rayflake_builders.wheel.import_paths import merge_into, take_roots
from rayflake_builders.wheel.reads import opened_in
from rayflake_core.layers.sources import entries_in
from rayflake_core.static_metadata import direct_url
from rayflake_core.trees import copy_file, files_under
from rayflake_make.spill import Spill, write_tree
from rayflake_make.wheel.install import Installation, Wheel

_CALL_HOOK = """
import json, subprocess, sys, pyproject_hooks
folder, backend, path, settings, out, kind = sys.argv[1:]
hooks = pyproject_hooks.BuildBackendHookCaller(folder, backend, json.loads(path))
try:
    getattr(hooks, "build_" + kind)(out, json.loads(settings))
except pyproject_hooks.HookMissing:
    hooks.build_wheel(out, json.loads(settings))
except subprocess.CalledProcessError:
    sys.exit(1)
"""
# Its editable install compiles again at each import, which an image cannot.
_ONLY_AS_A_WHEEL = ("mesonpy",)
# hatchling's words for a package that its settings rename.
_REFUSES_EDITABLE = "Dev mode installations are unsupported"
_LITTER = re.compile(r"(^|/)(__pycache__|[^/]*\.egg-info|\.eggs|\.pdm-build|CMakeFiles)/|\.(o|c|cpp)$")
_LIBRARY = re.compile(r"\.so(\.\d+)*$")


class EditableSpec(Spec, rename="camel"):
    python_version: str
    backend: str
    # As JSON.
    backend_path: str


class _Editable(Backend):
    spec: EditableSpec

    def __init__(self, spec: EditableSpec) -> None:
        super().__init__(spec)
        self.kind = "wheel" if spec.backend in _ONLY_AS_A_WHEEL else "editable"
        self.read: set[str] = set()

    def command(self, folder: Path) -> list[str]:
        settings = [self.spec.backend, self.spec.backend_path, self.spec.config_settings]
        return ["python", "-c", _CALL_HOOK, str(folder), *settings, str(self.dist), self.kind]

    def run_in(self, source: Path) -> str | None:
        with opened_in(source) as opened:
            failure = super().run_in(source)
        self.read |= opened
        return failure

    def adapt_to(self, failure: str) -> bool:
        if _REFUSES_EDITABLE in failure and self.kind == "editable":
            self.kind = "wheel"
        elif KNOWS_NO_VERSION.search(failure) and self.version is None:
            self.version = "0.0.0"
        else:
            return super().adapt_to(failure)
        return True


def _written_in(source: Path, original: Path, read: set[str], scratch: Path) -> Iterator[Path]:
    """What the build added or changed, but for what only a compiler needed. `scratch` is where that is usually put."""
    for file in files_under(source):
        name = str(file.relative_to(source))
        if (original / name).is_file():
            if name in read and not filecmp.cmp(file, original / name, shallow=False):
                yield file
        elif not (os.path.lexists(original / name) or _LITTER.search(name)):
            yield from [file] if _LIBRARY.search(name) or not file.is_relative_to(scratch) else []


def _move_to_workspace(folder: Path, source: Path) -> None:
    old = os.fsencode(source)
    for file in files_under(folder):
        if file.is_symlink():
            target = str(file.readlink()).replace(str(source), "/workspace")
            file.unlink()
            file.symlink_to(target)
        elif old in (content := file.read_bytes()):
            # Slashes keep the length of each string in a program.
            file.write_bytes(content.replace(old, b"/workspace".rjust(len(old) * (b"\0" in content), b"/")))


def build(spec: EditableSpec, out: Path) -> None:
    backend = _Editable(spec)
    wheel, source = backend.wheel(), backend.source
    folder, installed, generated = source / spec.subdirectory, out / "installed", out / "generated"
    installation = Installation(Wheel(spec.name, wheel.name), wheel, spec.python_version, Spill(Path.cwd()), whole=True)
    write_tree({path.removeprefix("/usr/"): entry for path, entry in installation.entries.items()}, installed)
    record = installed / installation.record.removeprefix("/usr/")
    site_packages = record.parent.parent
    roots = take_roots(site_packages, source)
    roots = list(dict.fromkeys([*roots, *merge_into(roots, site_packages, folder)]))

    generated.mkdir()
    is_imported = any(root.is_relative_to(folder / "build") for root in roots)
    for file in _written_in(source, Path(spec.source), backend.read, out if is_imported else folder / "build"):
        copy_file(file, generated / file.relative_to(source))
    make_portable(out, Patchelf(spec.patchelf))
    _move_to_workspace(out, source)
    record.with_name("direct_url.json").write_text(direct_url(spec.subdirectory))
    installation.replace_with(entries_in(installed, "/usr/"))
    record.write_bytes(installation.listed({}))
    result = {
        "roots": [os.path.relpath(root, source) for root in roots],
        "read": sorted(backend.read),
        "version": wheel.name.split("-")[1],
    }
    (out / "result.json").write_text(json.dumps(result))
