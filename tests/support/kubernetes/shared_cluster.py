"""A team's cluster, with KubeRay and Kueue, and a small project to run on it. A module's fixtures wrap these."""

import tomllib
from contextlib import contextmanager

from support.kubernetes import kuberay, kueue
from support.kubernetes.node import REGISTRY, running_node
from support.nix import ROOT
from support.offline import rayflake as rayflake_in
from support.projects import rayflake, write_files


@contextmanager
def shared_cluster(folder):
    """Yields the node. With an empty Go cache, compiling the two operators takes ten minutes on two cores."""
    programs = {operator: folder / operator.__name__.rpartition(".")[2] for operator in (kuberay, kueue)}
    sources = {operator: operator.build(program) for operator, program in programs.items()}
    with running_node(folder) as node:
        for operator, program in programs.items():
            operator.install(node, program, sources[operator])
        yield node


def ray_project(folder, settings="", files=None, extras="default"):
    """A locked project with the stock image's Ray, and no torch. `settings` ends its pyproject.toml."""
    locked = tomllib.loads((ROOT / "poetry.lock").read_text())["package"]
    [version] = (package["version"] for package in locked if package["name"] == "ray")
    head = f"""
        [project]
        name = "trainer"
        version = "1"
        requires-python = "==3.13.*"
        dependencies = ["ray[{extras}]=={version}"]
    """
    rayflake("lock", write_files(folder, {"pyproject.toml": head + settings, **(files or {})}))
    return folder


def push_project(node, project):
    """`rayflake build --to` the node's registry. Returns the image's reference."""
    # The downloads need a route out, and the registry is where there is none.
    rayflake("fetch", project, timeout=3600)
    pushed = rayflake_in("build", project, f"--to=docker://{REGISTRY}/trainer", network=node.network, timeout=1800)
    return pushed.stdout.strip()
