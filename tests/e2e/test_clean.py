"""`rayflake clean`, always in a store of its own: the machine's holds what other tests and people need."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from rayflake.image.store_lock import release_store
from support.nix import nix_string
from support.process import run
from support.projects import assert_refused, built, rayflake, small_project, state_of, write_files


class OwnStore:
    def __init__(self, folder):
        self.folder = folder / "store"
        places = {"NIX_STORE_DIR": self.folder, "NIX_STATE_DIR": folder / "state", "NIX_LOG_DIR": folder / "log"}
        self.variables = os.environ | {name: str(place) for name, place in places.items()}
        self.variables |= {"NIX_REMOTE": "local", "NIX_CONFIG": "sandbox = false"}
        assert self.make("probe", 0).parent == self.folder

    def make(self, name, megabytes, *needs, link=None):
        """A path of that size that refers to `needs`, as its derivation does."""
        references = " ".join(f"${{builtins.storePath {nix_string(each)}}}" for each in needs)
        script = f"echo {references} >$out; /usr/bin/head -c {megabytes * 10**6} /dev/zero >>$out"
        expression = f"""derivation {{
          name = "{name}"; system = builtins.currentSystem; builder = "/bin/sh"; args = [ "-c" "{script}" ];
        }}"""
        keeping = ["--out-link", link] if link else ["--no-out-link"]
        return Path(run("nix-build", *keeping, "--expr", expression, env=self.variables).stdout.strip())

    def project(self, folder, *needs):
        write_files(folder, {"pyproject.toml": "", ".rayflake/pushed.json": "{}", ".rayflake/eks/findings.json": "[]"})
        self.make("image-eks-oci", 0, *needs, link=folder / ".rayflake/eks/oci")
        return folder

    def names(self):
        return {entry.name[33:] for entry in self.folder.iterdir() if not entry.name.startswith(".")}

    def clean(self, *arguments, **options):
        return rayflake("clean", *arguments, env=self.variables, **options)


@pytest.fixture
def store(tmp_path):
    return OwnStore(tmp_path / "nix")


@pytest.mark.parametrize(
    "settings",
    ["", *(pytest.param(f"keep-{each}", marks=pytest.mark.slow) for each in ("outputs = true", "derivations = false"))],
)
def test_it_frees_what_the_project_alone_holds(store, tmp_path, settings):
    store.variables["NIX_CONFIG"] += f"\n{settings}"
    own, shared, wanted = store.make("own", 3), store.make("shared", 2), store.make("wanted", 1)
    store.make("stray", 1, wanted)
    store.make("image-ec2-oci", 0, own)
    other = store.project(tmp_path / "other", shared)
    (tmp_path / "by a link").symlink_to(tmp_path)
    project = store.project(tmp_path / "by a link/my project", own, shared, wanted)
    store.make("download", 4, link=project / ".rayflake/fetched-eks.x/file")
    names, files = store.names(), state_of(project)

    foreseen = store.clean(project, "--dry-run").stdout
    assert re.findall(r"[\d.]+ MB", foreseen) == ["7.0 MB", "2.0 MB", "1.0 MB"]
    assert (store.names(), state_of(project)) == (names, files)

    assert store.clean(project).stdout == foreseen.replace("Would free", "Freed")
    assert {name.removesuffix(".drv") for name in names - store.names()} == {"own", "download", "image-ec2-oci"}
    assert state_of(project) == {file: content for file, content in files.items() if isinstance(content, bytes)}
    assert (other / ".rayflake/eks/oci").exists()
    assert "holds nothing" in store.clean(project).stdout


def test_what_a_running_program_has_open_stays(store, tmp_path):
    used, idle = store.make("used", 1), store.make("idle", 1)
    project = store.project(tmp_path / "project", used, idle)
    with used.open():
        store.clean(project)
    assert (used.exists(), idle.exists()) == (True, False)


def test_it_waits_for_a_build_and_spares_what_that_took(store, tmp_path):
    layer = store.make("layer", 1)
    project = store.project(tmp_path / "project", layer)
    # Every build begins by recalling the last one.
    script = "from rayflake.image.state import Path, recall; recall(Path('none'), ''); print(flush=True); input()"
    pipes = {"env": store.variables, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as build:
        build.stdout.readline()
        command = [sys.executable, "-m", "rayflake", "clean", project]
        with subprocess.Popen(command, stderr=subprocess.PIPE, **pipes) as clean:
            try:
                assert "Waiting for the rayflake builds" in clean.stderr.readline()
                store.project(tmp_path / "second", layer, store.make("code", 0))
            finally:
                build.communicate("\n")
            assert clean.wait() == 0
    assert layer.exists()


def test_a_refusal_by_nix_leaves_the_links_for_the_next_run(store, tmp_path):
    layer = store.make("layer", 1)
    project = store.project(tmp_path / "project", layer)
    before, path = state_of(project), store.variables["PATH"]
    # Someone takes the image between the survey and the deletion.
    image = (project / ".rayflake/eks/oci").readlink()
    racing = f"""#!/bin/sh
        PATH={path}
        [ "$1" != --delete ] || nix-store --realise {image} --indirect --add-root {tmp_path}/result
        exec nix-store "$@"
    """
    (write_files(tmp_path, {"bin/nix-store": racing}) / "bin/nix-store").chmod(0o755)
    store.variables["PATH"] = f"{tmp_path}/bin:{path}"
    assert_refused(store.clean(project, check=False), "clean again")
    assert state_of(project) == before
    assert layer.exists()


@pytest.mark.slow
def test_a_real_projects_layers_and_downloads_go_and_the_seed_stays(tmp_path):
    # Other tests build in this process.
    release_store()
    project = small_project(tmp_path / "small")
    built(project)
    built(write_files(project, {"hello.py": "# edited"}))
    links = {link: link.readlink() for link in [project / ".rayflake/eks/base"]}
    root = tmp_path / "root"
    run("nix", "copy", "--no-check-sigs", "--to", f"local?root={root}", *links.values())
    variables = os.environ | {"NIX_REMOTE": f"local?root={root}"}
    probe = run("nix-store", "--add", write_files(tmp_path / "probe", {"a": str(root)}), env=variables).stdout.strip()
    assert not Path(probe).exists(), "this is the machine's own store"
    for link, target in links.items():
        run("nix-store", "--realise", target, "--indirect", "--add-root", link, env=variables)
    # The unpacked packages that this test's own Python runs on stay too.
    assert re.match(r"Freed (\d{3}\.\d MB|[\d.]+ GB)", rayflake("clean", project, env=variables).stdout)
    assert list(project.glob(".rayflake/eks/oci")) == list(project.glob(".rayflake/eks/images/*")) == []
    left = [entry.name[33:] for entry in (root / "nix/store").iterdir()]
    assert [name for name in left if re.match(r"layer-(?!code)|image-|.*\.conda$", name)] == []
    assert sum("seed" in name and not name.endswith(".drv") for name in left) == 2
