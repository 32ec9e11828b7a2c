"""The import hook that is in every Python of an image must never break `import torch`. The torch here is a stand-in."""

import os
import sys

import pytest

from rayflake_node.hang import rank_thread
from rayflake_node.hang.collect import ranks_here
from support.process import run
from support.projects import write_files

LEGACY = """
class Finder:
    def find_module(self, name, path=None):
        return None
"""
# As tracing libraries have.
ASKS_THE_OTHERS = """
class Finder:
    def find_spec(self, name, path, target=None):
        others = [each for each in sys.meta_path if each is not self]
        return next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
"""
SLOTTED_LOADER = """
from importlib.machinery import PathFinder

class Loader:
    __slots__ = ("real",)
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        self.real.exec_module(module)

class Finder:
    def find_spec(self, name, path, target=None):
        if name.endswith("c10d"):
            spec, loader = PathFinder.find_spec(name, path), Loader()
            loader.real, spec.loader = spec.loader, loader
            return spec
"""


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize(
    ("finder", "is_watched"),
    [(LEGACY, True), (ASKS_THE_OTHERS, True), (SLOTTED_LOADER, False)],
    ids=["legacy", "asks the others", "slotted loader"],
)
def test_torch_imports_beside_another_finder(tmp_path, finder, is_watched, place):
    c10d = "def init_process_group(): pass"
    write_files(tmp_path, {"torch/__init__.py": "", "torch/distributed/distributed_c10d.py": c10d})
    script = f"""
import sys
from rayflake_node.hang import rank_thread
{finder}
rank_thread.install()
sys.meta_path.insert({place}, Finder())
from torch.distributed.distributed_c10d import init_process_group
print(hasattr(init_process_group, "__wrapped__"))
"""
    variables = {name: value for name, value in os.environ.items() if name != "RAYFLAKE_WITNESS"}
    assert run(sys.executable, "-c", script, cwd=tmp_path, env=variables).stdout == f"{is_watched}\n"


def test_jobs_that_share_a_node_under_slurm_see_only_their_own_ranks(tmp_path, monkeypatch):
    """They share /dev/shm, and each one's Ray gives it the same id."""
    folders = set()
    for job in ("one", "two"):
        (tmp_path / job).mkdir()
        monkeypatch.setattr(rank_thread, "_OF_A_SLURM_JOB", str(tmp_path / job))
        folders.add(rank_thread.folder())
    assert len(folders) == 2


def test_the_doctor_trusts_no_folder_of_another_user(tmp_path, monkeypatch):
    (tmp_path / "a.json").write_text("{}")
    monkeypatch.setattr(rank_thread, "folder", lambda: str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    assert ranks_here("node") == []
