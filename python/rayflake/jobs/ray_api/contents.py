"""Comparing a running cluster's image with the project's: which wheels to ship or hide, or why none would do."""

import re
from collections.abc import Iterable, Iterator, Mapping

import msgspec

# Ray's own processes, or the GPU libraries that other packages are linked to, would stay as they are.
_NEVER_SHIPPED = re.compile(r"ray|torch|(pytorch-)?triton|nvidia-.*|cuda-(toolkit|bindings)")
_LAYERS_IN_WORDS = {
    "rayflake": "the release of rayflake that built it",
    "etc": "the image's system files",
    "files": "the `files` setting",
    "loader": "the libraries on the loader's path",
}


class Wheel(msgspec.Struct, frozen=True):
    """rayflake_make/wheel/footprint.py writes it."""

    version: str
    digest: str
    layer: str
    roots: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    searches: tuple[str, ...] = ()
    data: tuple[str, ...] = ()


class Contents(msgspec.Struct, frozen=True):
    kind: str
    user: str
    env: dict[str, str]
    # Those that hold no wheel.
    layers: dict[str, str]
    native: dict[str, str]
    wheels: dict[str, Wheel]


def _differing(theirs: Mapping[str, str], ours: Mapping[str, str]) -> list[str]:
    return sorted(name for name in {*theirs, *ours} if theirs.get(name) != ours.get(name))


def _versions(name: str, theirs: str | None, ours: str | None) -> str:
    if theirs == ours:
        return f"{name} {ours} has other files than the cluster's"
    return f"{name} is {theirs or 'absent'} on the cluster, and {ours or 'absent'} in the project"


def _below_the_wheels(cluster: Contents, project: Contents) -> Iterator[str]:
    native = _differing(cluster.native, project.native)
    # Python first: with another one, the rest follows.
    for name in sorted(native, key=lambda name: name != "python"):
        yield _versions(name, cluster.native.get(name), project.native.get(name))
    for layer in () if native else _differing(cluster.layers, project.layers):
        yield f"{_LAYERS_IN_WORDS.get(layer, f'the layer `{layer}`')} is not the same"
    if cluster.user != project.user:
        yield _versions("the user", cluster.user, project.user)
    for name in _differing(cluster.env, project.env):
        yield f"the image's variable {name} is not the same"


def _overlap(roots: Iterable[str], others: Iterable[str]) -> str | None:
    pairs = ((root, other) for root in roots for other in others)
    return next((min(pair) for pair in pairs if f"{max(pair)}/".startswith(f"{min(pair)}/")), None)


def _obstacles(name: str, cluster: Contents, project: Contents) -> Iterator[str]:
    """A shipped wheel lies in a folder of its own, ahead of the image's site-packages."""
    wheel, old = project.wheels[name], cluster.wheels.get(name)
    if _NEVER_SHIPPED.fullmatch(name):
        yield _versions(name, old.version if old else None, wheel.version)
        return
    if wheel.data:
        yield f"{name} installs /usr/{wheel.data[0]}, outside site-packages"
    for root in (root for root in (old.roots if old else ()) if root not in wheel.roots or root.endswith(".pth")):
        yield f"the cluster's {name} has {root}, which would stay in use"
    for other_name, other in ((each, other) for each, other in project.wheels.items() if each != name):
        if shared := _overlap(wheel.roots, other.roots):
            yield f"{name} and {other_name} share {shared} in site-packages"
        if set(other.searches) & set(wheel.libraries):
            yield f"{other_name} looks for libraries of {name} beside itself"
        # A module that is built on torch imports it first, and so finds its libraries loaded.
        elif other_name != "torch" and set(wheel.searches) & set(other.libraries):
            yield f"{name} looks for libraries of {other_name} beside itself"


def _obstacles_to_hiding(name: str, cluster: Contents, project: Contents) -> Iterator[str]:
    wheel = cluster.wheels[name]
    if _NEVER_SHIPPED.fullmatch(name):
        yield _versions(name, wheel.version, None)
    for other_name in (each for each in project.wheels if each in cluster.wheels):
        if shared := _overlap(wheel.roots, cluster.wheels[other_name].roots):
            yield f"the cluster's {name}, which the project no longer has, shares {shared} with {other_name}"


def wheels_to_hide(cluster: Contents, project: Contents) -> list[str]:
    return sorted(cluster.wheels.keys() - project.wheels.keys())


def wheels_to_ship(cluster: Contents, project: Contents) -> list[str]:
    theirs = {name: wheel.digest for name, wheel in cluster.wheels.items()}
    return sorted(name for name, wheel in project.wheels.items() if theirs.get(name) != wheel.digest)


def differences(cluster: Contents, project: Contents) -> list[str]:
    """All that shipping could not make good."""
    found = list(_below_the_wheels(cluster, project))
    for name in wheels_to_hide(cluster, project):
        found += _obstacles_to_hiding(name, cluster, project)
    # The packages that users know come first.
    for name in sorted(wheels_to_ship(cluster, project), key=lambda name: name not in ("ray", "torch")):
        found += _obstacles(name, cluster, project)
    return list(dict.fromkeys(found))
