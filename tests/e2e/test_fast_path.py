"""Shipping an edit with no Nix, to a real registry behind the rules of the hosted ones."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rayflake.registry.reference import parse_reference
from rayflake.registry.repository import Repository
from support.gated_site import running_gate
from support.nix import build_expression, build_project, call, copy_of
from support.process import run
from support.projects import built, layers_of, manifest_digest, rayflake, wheel_project, write_files
from support.registry import free_port, running_registry
from support.waiting import wait_for

NOBODY = 65534
# Some of those that GitLab's registry lists, in its docs/supported-media-types.md.
GITLAB_TYPES = [
    *(f"application/vnd.oci.image.{each}" for each in ("manifest.v1+json", "config.v1+json", "layer.v1.tar+zstd")),
    *("application/vnd.unknown.config.v1+json", "binary/octet-stream"),
]
# What AWS's documented policy for pushing lacks: ecr:ListImages and ecr:GetDownloadUrlForLayer.
NO_LISTING, NO_DOWNLOADS = "GET .*/tags/list", "GET .*/blobs/sha256:"
PACKAGED = """
    [project.scripts]
    greet = "wheeled:main"
    [build-system]
    requires = ["hatchling"]
    build-backend = "hatchling.build"
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """A packaged project, and a registry. `first` pushes it to a new repository, from a machine that has its layers."""
    folder = tmp_path_factory.mktemp("team")
    project = wheel_project(folder / "project", "1")
    text = (project / "pyproject.toml").read_text() + PACKAGED
    rayflake("lock", write_files(project, {"pyproject.toml": text, "src/wheeled/__init__.py": "def main(): pass"}))
    address = f"127.0.0.1:{free_port()}"
    with running_registry(folder) as behind, running_gate(folder, address, behind) as gate:
        layers = layers_of(built(project, f"--to=docker://{behind}/all"))

        def first(name, **rules):
            # Mounted, which is quicker than an upload.
            source, target = (Repository(parse_reference(f"{behind}/{each}")) for each in ("all", name))
            assert all(target.mount(layer["digest"], source) for layer in layers.values())
            gate.set_rules(**rules)
            assert "warning" not in rayflake("build", project, f"--to=docker://{address}/{name}:first").stderr
            gate.set_rules(**rules)
            return f"{address}/{name}"

        yield SimpleNamespace(folder=folder, project=project, gate=gate, first=first, layers=layers, behind=behind)
    shutil.rmtree(folder / "storage")


@pytest.fixture
def checkout(team, tmp_path):
    """A new one, with an edit."""
    return write_files(copy_of(team.project, tmp_path / "checkout"), {"hello.py": f"# {secrets.token_hex()}"})


def push(checkout, repository, *options):
    result = rayflake("build", checkout, "--json", f"--to=docker://{repository}:edit", *options, timeout=1800)
    return json.loads(result.stdout), result.stderr


def is_fast(said):
    return "A registry has every layer below the code" in said and "warning" not in said


def served_since(log, start):
    return sum(map(int, re.findall(r'"GET \S+ HTTP/[\d.]+" \d+ (\d+)', log.read_text()[start:])))


def test_a_user_with_no_rights_no_nix_and_no_other_program_pushes_an_edit(team, checkout, cli):
    repository, log = team.first("unprivileged"), team.folder / "log"
    library = next(Path("/usr/lib/x86_64-linux-gnu").glob("libz.so.1.*"))
    files = {"src/wheeled/é" + "long" * 40 + ".py": "", "src/wheeled/big.txt": "big" * 10**6, "run.sh": "true"}
    write_files(checkout, files)
    (checkout / "run.sh").chmod(0o775)
    (checkout / "again.py").symlink_to("hello.py")

    def as_nobody(*options):
        # The machine as that user has it: /nix is empty, and /mnt has their checkout and the installed CLI.
        script = """
            mount -t tmpfs none /nix; mount -t tmpfs none /mnt; mkdir /mnt/venv; mount --bind "$1" /mnt/venv
            cp -a "$2" /mnt/project; chown -R $3 /mnt/project; cd /mnt/project; user=$3; shift 3
            rm -rf .rayflake; mount --bind /dev/null /mnt/venv/bin/uv
            setpriv --reuid=$user --regid=$user --clear-groups env -i HOME=/nowhere PATH= \\
                /mnt/venv/bin/python -X importtime -m rayflake build --json "$@"
            cat sbom.json >"$SBOM" || true
        """
        before, variables = len(log.read_text()), os.environ | {"SBOM": str(checkout.parent / "fast.json")}
        arguments = cli.venv, checkout, str(NOBODY), f"--to=docker://{repository}:edit", *options
        result = run("unshare", "--mount", "sh", "-ec", script, "-", *arguments, env=variables)
        imported = set(re.findall(r"(?m)^import time:.*\| +(\w+)", result.stderr))
        return json.loads(result.stdout), served_since(log, before), imported

    report, downloaded, imported = as_nobody()
    assert report["digest"] == manifest_digest(build_project(checkout))
    assert downloaded < 100_000
    assert not imported & {"packaging", "pip", "poetry", "rattler", "tqdm", "uv", "yaml"}

    # A library takes the audit, which reads every summary, as the SBOM does.
    shutil.copyfile(library, checkout / "src/wheeled/native.so")
    run("sh", "-c", "sed -i s/libc.so.6/libq.so.6/ src/wheeled/native.so", cwd=checkout)
    report, downloaded, _ = as_nobody("--sbom=sbom.json")
    full = json.loads(rayflake("build", checkout, "--json", f"--sbom={checkout.parent}/full.json").stdout)
    by_nix = build_project(checkout)
    assert report["digest"] == full["digest"] == manifest_digest(by_nix)
    assert report["findings"] == full["findings"]
    assert ["libq.so.6" in finding["id"] for finding in report["findings"]] == [True]
    sbom = build_expression(f"{call('mkImage', checkout)}.sbom").stdout.strip()
    documents = checkout.parent / "fast.json", checkout.parent / "full.json", Path(sbom, "sbom.spdx.json")
    assert len({each.read_bytes() for each in documents}) == 1
    assert downloaded < 5e6


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: f"# A comment\n{text}",
        lambda text: text.replace("greet =", "hail ="),
        lambda text: (
            f'{text}[tool.rayflake]\nname = "other"\ntag = "2"\nexclude = ["hello.py"]\nignore-findings = ["a"]'
        ),
    ],
    ids=["comment", "script", "settings"],
)
def test_a_setting_that_reaches_no_layer_below_the_code_remakes_none(team, checkout, edit, request):
    repository = team.first(request.node.callspec.id)
    (checkout / "pyproject.toml").write_text(edit((checkout / "pyproject.toml").read_text()))
    report, said = push(checkout, repository)
    assert is_fast(said), said
    assert report["digest"] == manifest_digest(build_project(checkout))


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("gitlab", {"types": GITLAB_TYPES}),
        ("ecr", {"denied": f"{NO_LISTING}|{NO_DOWNLOADS}", "immutable": ".*", "no_mounts": True}),
        ("presigned", {"storage": True}),
    ],
)
def test_an_edit_is_fast_on(team, checkout, name, rules):
    _, said = push(checkout, team.first(name, **rules))
    assert is_fast(said), said
    assert team.gate.requests("PUT .*/manifests/") == [f"PUT /v2/{name}/manifests/edit"]


def test_reuse_outlives_pauses_and_a_summary_that_is_cut_off(team, checkout, tmp_path):
    repository = team.first("faltering")
    busy = {"of": "GET .*/manifests/", "do": 429, "times": 3, "headers": {"Retry-After": "1"}}
    team.gate.set_rules(faults=[busy, {"of": NO_DOWNLOADS, "do": "halve", "times": 2}, {"of": "HEAD ", "do": 500}])
    _, said = push(checkout, repository, f"--sbom={tmp_path}/sbom.json")
    assert is_fast(said), said


def test_a_blob_that_is_collected_just_before_the_manifest_is_built_and_pushed(team, checkout):
    repository, digest = team.first("collected"), team.layers["inventory"]["digest"]
    link = team.folder / "storage/docker/registry/v2/repositories/collected/_layers" / digest.replace(":", "/") / "link"
    team.gate.set_rules(faults=[{"of": "PUT .*/manifests/edit", "do": {"remove": str(link)}}])
    report, said = push(checkout, repository)
    assert f"has lost the blob {digest}" in said
    assert (report["digest"], link.exists()) == (manifest_digest(build_project(checkout)), True)


def test_the_last_push_answers_for_the_layers_of_the_next_and_a_lost_one_still_goes_up(team, checkout):
    repository, digest = team.first("again"), team.layers["inventory"]["digest"]
    link = team.folder / "storage/docker/registry/v2/repositories/again/_layers" / digest.replace(":", "/") / "link"
    rayflake("build", checkout)
    push(checkout, repository)

    def asks_for_it(text):
        team.gate.set_rules()
        push(write_files(checkout, {"hello.py": text}), repository)
        return bool(team.gate.requests(f"HEAD .*/blobs/{digest}"))

    assert (asks_for_it("# new"), asks_for_it("# new")) == (False, True)
    link.unlink()
    assert (asks_for_it("# newer"), link.exists()) == (True, True)


def test_a_layer_that_cannot_be_mounted_is_copied(team, checkout, tmp_path, monkeypatch):
    source = team.first("unmounted")
    monkeypatch.setenv("COSIGN_PASSWORD", "")
    run("cosign", "generate-key-pair", cwd=tmp_path)
    rayflake("build", team.project, f"--to=docker://{source}:first", f"--sign-layers={tmp_path}/cosign.key")
    target, all_of_it = (Repository(parse_reference(f"{team.behind}/{each}")) for each in ("copied", "all"))
    assert all(target.mount(layer["digest"], all_of_it) for name, layer in team.layers.items() if name != "mpi")
    team.gate.set_rules(no_mounts=True)
    _, said = push(
        checkout, source.replace("unmounted", "copied"), f"--reuse={source}", f"--reuse-key={tmp_path}/cosign.pub"
    )
    assert is_fast(said), said
    assert target.has_blob(team.layers["mpi"]["digest"], team.layers["mpi"]["size"])


def test_a_new_package_is_found_by_name_on_immutable_tags(team, checkout):
    repository = team.first("early", denied=NO_LISTING, immutable=".*")
    wheel_project(checkout, "2")
    assert "warning" not in rayflake("build", checkout, f"--to=docker://{repository}:2").stderr
    shutil.rmtree(checkout / ".rayflake")
    assert is_fast(push(checkout, repository)[1])


def test_the_next_build_removes_what_a_killed_one_left_and_not_what_a_running_one_holds(team, checkout, tmp_path):
    repository, variables = team.first("killed"), os.environ | {"TMPDIR": str(tmp_path)}
    team.gate.set_rules(faults=[{"of": "PUT .*/manifests/", "do": "hang"}])
    command = [sys.executable, "-m", "rayflake", "build", checkout, f"--to=docker://{repository}:2"]
    with subprocess.Popen(command, env=variables) as held_up:
        try:
            wait_for("its manifest", lambda: team.gate.requests("PUT .*/manifests/"), timeout=60)
            run(*command, env=variables)
            assert len(list(tmp_path.glob("rayflake-*"))) == 1
        finally:
            held_up.kill()
    run(*command, env=variables)
    assert list(tmp_path.glob("rayflake-*")) == []
