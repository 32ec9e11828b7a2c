"""Where each Python of a job looks for modules and programs."""

# pathlib would slow every start of Python.
# ruff: noqa: PTH112, PTH121, PTH208
import os
import site
import sys

from . import LITERAL_VARIABLES, WORKSPACE

_SYSTEM = f"/usr/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
_SHIPPED = "/py_modules_files/rayflake_"


def _entries(entries: list[str], folder: str) -> list[str]:
    """Ray has put what was shipped on PYTHONPATH. A module's path is to lie below the current folder."""
    kept = (entry for entry in entries if _SHIPPED not in entry)
    return [folder + entry if f"{entry}/".startswith(f"{WORKSPACE}/") else entry for entry in kept]


def _arrange_modules(folder: str, wheels: list[str]) -> None:
    own, added = folder + _SYSTEM, [wheel + _SYSTEM.removeprefix("/usr") for wheel in wheels]
    if own in sys.path:
        return
    sys.path[:] = _entries(sys.path, folder)
    # A link to this Python gives the folder another name.
    place = sys.path.index(__file__.rsplit("/", 2)[0])
    sys.path[place:place] = [own, *added]
    for each in added:
        site.addsitedir(each)
    # Python is about to read the others under the names that the cluster's code has for them.
    for name in sorted(set(os.listdir(own)) - set(os.listdir(_SYSTEM))):
        if name.endswith(".pth"):
            site.addpackage(own, name, None)


def _arrange_variables(folder: str, wheels: list[str]) -> None:
    # Ray would have expanded what looks like a variable in these.
    if literal := os.environ.pop(LITERAL_VARIABLES, None):
        import json

        os.environ.update(json.loads(bytes.fromhex(literal)))
    if modules := ":".join(_entries(os.environ.pop("PYTHONPATH", "").split(":"), folder)):
        os.environ["PYTHONPATH"] = modules
    if "/usr/bin" in (path := _entries(os.environ.get("PATH", "").split(":"), folder)):
        programs = [each for each in (f"{wheel}/bin" for wheel in wheels) if each not in path and os.path.isdir(each)]
        path[path.index("/usr/bin") : 0] = programs
        os.environ["PATH"] = ":".join(path)


def arrange(folder: str) -> None:
    if not os.path.samefile(WORKSPACE, folder + WORKSPACE):
        raise OSError(f"the loader does not take libraries from {folder}.")
    wheels = [os.path.realpath(entry.path, strict=True) for entry in os.scandir(f"{folder}/wheels")]
    _arrange_modules(folder, sorted(wheels))
    _arrange_variables(folder, sorted(wheels))
