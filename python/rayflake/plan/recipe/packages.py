"""The recipes of the layers that hold what a lock or a setting names."""

from collections.abc import Iterator

from rayflake.model.package import NativePackage, by_name
from rayflake.model.plan import Plan, PlannedPackage
from rayflake.plan.inventory import efa_parts, native_packages
from rayflake.plan.layers import ADDED_NATIVE, NATIVE_PYTHON, WORKBENCH
from rayflake_core.names import normalize_name
from rayflake_make.archives import Archive, real_path
from rayflake_make.conda.unpack import Conda
from rayflake_make.layers.efa import EfaLayer
from rayflake_make.layers.files import File, FilesLayer
from rayflake_make.layers.native import NativeLayer
from rayflake_make.layers.system import System
from rayflake_make.layers.wheels import WheelLayer
from rayflake_make.recipe import Packing, Recipe
from rayflake_make.wheel.install import Wheel

# containerd takes twice as long to unpack a long window, so it is only for the two layers that it shrinks most.
_WITH_LONG_WINDOW = ("cuda", "cusolver")


def packing_of(plan: Plan, layer: str = "") -> Packing:
    compression = plan.settings.compression
    return Packing(compression, plan.settings.lazy, compression == "zstd" and layer in _WITH_LONG_WINDOW)


def as_conda(package: NativePackage, leave_out: tuple[str, ...] = (), displaced_by: tuple[str, ...] = ()) -> Conda:
    pin = package.name, package.version, package.build, package.subdir, package.file, package.sha256
    return Conda(*pin, package.license, leave_out, displaced_by)


def _as_wheel(plan: Plan, package: PlannedPackage) -> Wheel:
    name, settings = package.name, plan.settings
    file, sha256 = (None, None) if package.build else (package.file, package.sha256)
    return Wheel(name, file, sha256, settings.leave_out.get(name, ()), settings.patches.get(name, ()))


def package_recipes(plan: Plan, kind: str) -> Iterator[Recipe]:
    wheels, native = dict(sorted(by_name(plan.packages + plan.tools).items())), native_packages(plan, kind)
    for name in plan.layers:
        displacing = tuple(wheels) if name == NATIVE_PYTHON else ()
        packages = tuple(
            as_conda(each, plan.settings.leave_out.get(normalize_name(each.name), ()), displacing)
            for each in native
            if each.layer == name
        )
        own = tuple(_as_wheel(plan, each) for each in wheels.values() if each.layer == name)
        if packages:
            yield NativeLayer(
                name=name,
                packing=packing_of(plan),
                packages=packages,
                activates=name in (ADDED_NATIVE, NATIVE_PYTHON),
                compiles=plan.target.python if name == "python" else None,
            )
        elif own or name == WORKBENCH:
            yield WheelLayer(
                name=name,
                packing=packing_of(plan, name),
                python=by_name(plan.native)["python"].version,
                wheels=own,
                starts_workbench=name == WORKBENCH,
            )
    for name, part in efa_parts(plan, kind).items():
        yield EfaLayer(name=name, packing=packing_of(plan), prefix=part["prefix"])


def files_recipe(plan: Plan, system: System) -> FilesLayer | None:
    given = sorted(plan.settings.files.items())
    files = tuple(
        File(real_path(path, system.links), first.sha256.lower(), first.executable)
        for path, (first, *_) in given
        if not first.unpack
    )
    archives = tuple(
        Archive(each.sha256.lower(), path, each.strip_components)
        for path, downloads in given
        for each in downloads
        if downloads[0].unpack
    )
    own = tuple(sorted({*system.links, *system.files}))
    recipe = FilesLayer(
        name="files", packing=packing_of(plan), files=files, archives=archives, links=system.links, own_files=own
    )
    return recipe if given else None
