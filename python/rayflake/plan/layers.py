"""What decides the layers: a rule on the package alone, so that one changed package changes one layer.

data/layers.json has the tables, and docs/architecture.md the reasons.
"""

import hashlib
import re
from collections.abc import Collection

from rayflake.data import table
from rayflake.model.package import FromFolder, NativePackage
from rayflake.model.plan import PlannedPackage

WORKBENCH = "workbench"
ADDED_NATIVE, NATIVE_PYTHON = "added-native", "native-python"

_RULES = table("layers")
_UPPER_KINDS = (
    "cuda-compiler",
    "wheel-",
    WORKBENCH,
    ADDED_NATIVE,
    NATIVE_PYTHON,
    "built-",
    "compiled-",
    "pure-",
    "folders",
)


def _look_up(kind: str, name: str) -> str | None:
    return next((layer for layer, pattern in _RULES[kind] if re.fullmatch(pattern, name)), None)


def native_layer(package: NativePackage, *, is_base: bool) -> str:
    added = NATIVE_PYTHON if "python" in package.depends else ADDED_NATIVE
    return _look_up("native", package.name) or ("system" if is_base else added)


def wheel_layer(package: PlannedPackage) -> str:
    name, build = package.name, package.build
    if listed := _look_up("wheels", name):
        return listed
    is_pure = (package.file or "").endswith("-none-any.whl")
    if (
        re.fullmatch(_RULES["alone"], name)
        or (not is_pure and re.fullmatch(_RULES["aloneIfCompiled"], name))
        or (package.size or 0) >= _RULES["aloneFromBytes"]
        or (build and build.cuda_architectures)
    ):
        return f"wheel-{name}"
    if isinstance(package.origin, FromFolder):
        return "folders"
    kind = "built" if build else "pure" if is_pure else "compiled"
    return f"{kind}-{hashlib.sha256(name.encode()).digest()[0] % 4}"


def in_order(layers: Collection[str]) -> tuple[str, ...]:
    """What seldom changes lies lowest, since a node unpacks again every layer above a changed one."""
    fixed = [*dict(_RULES["native"]), "system", *dict(_RULES["wheels"])]
    rest = sorted(set(layers).difference(fixed))
    upper = [name for kind in _UPPER_KINDS for name in rest if name.startswith(kind)]
    return (*(name for name in fixed if name in layers), *upper)
