"""The layer with the commands that a node needs. An edit to any other command changes no digest."""

from pathlib import Path

from rayflake_core.layers.tar import Entry
from rayflake_make.bytecode import PYTHON, bytecode_of
from rayflake_make.contents import Contents
from rayflake_make.modules import module_files, own_files
from rayflake_make.recipe import PYTHON_ROOT, Recipe, Supplies
from rayflake_make.spill import Spill

_JOB = "rayflake/jobs/ray_api/on_node/rayflake_job"
# Under names of their own: a job may bring another release's rayflake_node.
_ALONE = {
    "rayflake_rank_thread.py": "rayflake_node/hang/rank_thread.py",
    "rayflake_home_last.py": "rayflake_node/home_last.py",
}
# Python reads these in the order of their names. None may run before the first, and the last undoes what others add.
_PATH_FILES = {
    "0-rayflake-job.pth": "import rayflake_job; rayflake_job.enter()",
    "rayflake-rank-thread.pth": "import rayflake_rank_thread; rayflake_rank_thread.install()",
    "zz-rayflake-home-last.pth": (
        "import site, sys; site.USER_SITE in sys.path and __import__('rayflake_home_last').reorder()"
    ),
}
# Each program's module, and its options for Python. `uv` comes before the real one on PATH.
_PROGRAMS = {
    "/usr/bin/rayflake": ("rayflake_node.commands", ""),
    "/usr/local/sbin/uv": ("rayflake_node.uv_run.start", " -I"),
}


class CommandLayer(Recipe, frozen=True, kw_only=True):
    release: str

    @property
    def needs(self) -> list[str]:
        return [PYTHON]

    @property
    def data(self) -> list[str]:
        return [*super().data, "rayflake_node", "rayflake_core", _JOB]

    def make(self, supplies: Supplies, out: Path) -> None:
        folder = f"/usr/lib/python{self.release}/site-packages"
        modules = (file[:-3].replace("/", ".") for file in own_files("rayflake_node") if file.endswith(".py"))
        files = {file: file for file in module_files(["rayflake_core", *modules])} | _ALONE
        files |= {f"rayflake_job{file.removeprefix(_JOB)}": file for file in own_files(_JOB)}
        entries = {f"{folder}/{name}": Entry((PYTHON_ROOT / file).read_bytes(), 0o644) for name, file in files.items()}
        entries |= {f"{folder}/{name}": Entry(f"{line}\n".encode(), 0o644) for name, line in _PATH_FILES.items()}
        for path, (module, options) in _PROGRAMS.items():
            program = f"import sys\n\nfrom {module} import main\n\nsys.exit(main())\n"
            entries[path] = Entry(f"#!/usr/bin/python{self.release}{options}\n{program}".encode())
        entries |= bytecode_of(entries, folder, supplies.path(PYTHON), self.release, Spill(supplies.scratch))
        Contents().add(entries, "rayflake").write(self, out)
