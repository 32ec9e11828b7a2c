"""Between a build and a manifest: the table changes no image, and a push is the next manifest's image."""

import os
from functools import partial

import yaml

from rayflake.cli import main
from rayflake.image import nix
from support import offline
from support.kubernetes.shared_cluster import ray_project
from support.nix import build_project
from support.offline import REGISTRY
from support.projects import assert_refused, built, manifest_digest, rayflake, small_project


def test_the_table_changes_no_digest_and_starts_no_nix(tmp_path, monkeypatch, capsys):
    project = small_project(tmp_path / "project")
    digest = manifest_digest(built(project))
    with (project / "pyproject.toml").open("a") as file:
        file.write('manifest = { namespace = "vision", env.A = "1", worker-groups.loaders.workers = 4 }\n')
    assert manifest_digest(build_project(project)) == digest
    for slow_call in ("bootstrap", "evaluate", "realise", "keep"):
        monkeypatch.delattr(nix, slow_call)
    assert main(["build", str(project)]) == 0
    assert capsys.readouterr().out == f"small@{digest}\n"


def test_a_manifest_takes_what_was_last_pushed_or_released(tmp_path):
    project = small_project(tmp_path / "project")
    (project / "jobs").mkdir()
    manifest = partial(rayflake, "manifest", "prepull", cwd=project / "jobs")

    def taken():
        return yaml.safe_load(manifest().stdout)["spec"]["template"]["spec"]["containers"][0]["image"]

    rayflake("build", project, f"--to=oci:{tmp_path / 'copy'}", f"--sbom={tmp_path / 'sbom.json'}", timeout=1800)
    assert_refused(manifest(check=False), "no image was pushed")
    with offline.network_with_registry(tmp_path) as network:
        options = {"network": network, "cwd": tmp_path, "env": os.environ | {"COSIGN_PASSWORD": "for the test"}}
        pushed = offline.rayflake("build", project, f"--to=docker://{REGISTRY}/built:1", **options).stdout.strip()
        assert taken() == pushed == f"{REGISTRY}/built@{manifest_digest(tmp_path / 'copy')}"
        offline.run("cosign", "generate-key-pair", **options)
        offline.rayflake("release", project, f"--to={REGISTRY}/released", "--key=cosign.key", **options)
        assert taken() == pushed.replace("built", "released")


def test_a_job_is_refused_a_push_that_is_older_than_the_folder(tmp_path):
    project = small_project(tmp_path / "project")
    manifest = partial(rayflake, "manifest", cwd=project, check=False)
    with offline.network_with_registry(tmp_path) as network:
        rayflake("build", project, timeout=1800)
        pushed = offline.rayflake("build", project, f"--to=docker://{REGISTRY}/built", network=network).stdout.strip()
    (project / "job.yaml").write_text(manifest("rayjob", check=True).stdout)
    assert "has changed" not in manifest("rayjob", check=True).stderr
    (project / "new.py").write_text("")
    assert_refused(manifest("rayjob"), "would run old code", f"--image {pushed}")
    assert "has changed since that push" in manifest("raycluster", check=True).stderr
    assert pushed in manifest("rayjob", f"--image={pushed}", check=True).stdout


def test_a_ray_that_takes_no_job_is_refused_with_the_line_to_add(tmp_path):
    project, line = ray_project(tmp_path / "project", "[tool.uv]", extras=""), 'Add "ray[default]"'
    assert line in rayflake("plan", project).stdout
    rayflake("fetch", project, timeout=3600)
    with offline.network_with_registry(tmp_path) as network:
        typed = partial(offline.rayflake, network=network, cwd=project, check=False)
        typed("build", f"--to=docker://{REGISTRY}/built", check=True)
        assert_refused(typed("manifest", "rayjob"), line)
        assert_refused(typed("submit", "--", "true"), line)
