"""Makes a process of a shipped job see what it would in the project's image.

It is shipped as sitecustomize.py, so each Python of the job runs it first. Ray has put every shipped folder on
PYTHONPATH, ahead of the standard library, which is not where the image has those files.
"""

import hashlib
import importlib
import json
import os
import site
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

_WORKSPACE = "/workspace"
_LITERAL_VARIABLES = "RAYFLAKE_LITERAL_VARIABLES"


def _guard(expected: list[str]) -> None:
    """A node may join after the job was submitted."""
    file = Path("/usr/share/rayflake/makeup.json")
    if not file.exists() or hashlib.sha256(file.read_bytes()).hexdigest() not in expected:
        problem = f"{os.uname().nodename} has another image than the one that this job was compared with"
        print(f"rayflake: {problem}. Submit it again.", file=sys.stderr, flush=True)
        os._exit(1)


def _in_shipped_code(entry: str, code: str) -> str:
    return code + entry[len(_WORKSPACE) :] if f"{entry}/".startswith(f"{_WORKSPACE}/") else entry


def _arrange_path(launch: dict[str, Any], folders: dict[str, str]) -> None:
    code, given = folders[launch["code"]], os.environ.get("PYTHONPATH", "").split(os.pathsep)
    shipped = {folders[name] for name in (*launch["prefixes"], launch["code"])} | {str(Path(__file__).parent)}
    # Under the image, Ray gives its workers the driver's folder. It leaves that out for a shipped job.
    if any(word.endswith("/default_worker.py") for word in sys.orig_argv[1:3]):
        shipped.remove(code)
    system = site.getsitepackages()[0]
    before = [entry for entry in sys.path[: sys.path.index(system)] if entry not in shipped]
    # The old code's own folders go.
    after = [
        entry
        for entry in sys.path[sys.path.index(system) :]
        if not f"{entry}/".startswith((f"{_WORKSPACE}/", f"{code}/"))
    ]
    sys.path[:] = [_in_shipped_code(entry, code) if entry in given else entry for entry in before]
    added = [folders[name] + system.removeprefix("/usr") for name in launch["prefixes"]]
    sys.path += [*added, *after, *(os.path.normpath(f"{code}/{root}") for root in launch["roots"])]
    for folder in added:
        site.addsitedir(folder)


def _arrange_variables(launch: dict[str, Any], folders: dict[str, str]) -> None:
    # Ray would have expanded what looks like a variable in these.
    if literal := os.environ.pop(_LITERAL_VARIABLES, None):
        os.environ.update(json.loads(bytes.fromhex(literal)))
    path = [_in_shipped_code(entry, folders[launch["code"]]) for entry in os.environ.get("PATH", "").split(os.pathsep)]
    programs = [f"{folders[name]}/bin" for name in launch["prefixes"]]
    place = path.index("/usr/bin") if "/usr/bin" in path else 0
    path[place:place] = [folder for folder in programs if folder not in path and Path(folder).is_dir()]
    os.environ["PATH"] = os.pathsep.join(path)


def _make_links(links: dict[str, str], code: str) -> None:
    """A zip holds none."""
    for name, target in links.items():
        with suppress(FileExistsError):
            Path(code, name).parent.mkdir(parents=True, exist_ok=True)
            Path(code, name).symlink_to(_in_shipped_code(target, code))


def _run_the_projects_own() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def main() -> None:
    launch = json.loads(Path(__file__).with_name("launch.json").read_bytes())
    folders = {Path(entry).name: entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    _guard(launch["makeups"])
    # A virtual environment that the job makes is its own affair.
    if sys.prefix == "/usr" and folders.keys() >= {launch["code"], *launch["prefixes"]}:
        _make_links(launch["links"], folders[launch["code"]])
        _arrange_path(launch, folders)
        _arrange_variables(launch, folders)
        _run_the_projects_own()


if __name__ == "sitecustomize":
    main()
