"""A user with no Nix, no root and no namespace, who has only installed the CLI."""

import json
import os
import resource
import secrets
import shutil
import zipfile

import pytest

from support.caches import cache_without
from support.empty_store import layers_built
from support.kubernetes.shared_cluster import ray_project
from support.nix import ROOT, build_project, copy_of
from support.podman import podman, run_in
from support.process import run
from support.projects import (
    assert_refused,
    built,
    changed_layers,
    layers_of,
    make_wheel,
    manifest_digest,
    rayflake,
    small_project,
    wheel_project,
    write_files,
)

NOBODY = 65534
# The machine as that user has it: /nix is empty, Nix's programs are gone, and /mnt has the CLI and their home.
_AS_NOBODY = """
    mount -t tmpfs none /nix; mount -t tmpfs none /mnt; mkdir /mnt/venv /mnt/home /mnt/bin
    mount --bind "$1" /mnt/venv; mount --bind "$2" /mnt/home; chown -R $3 /mnt/home; cd /mnt/home/project
    for name in bash cat dirname git id mkdir sh uname; do ln -s "$(command -v $name)" /mnt/bin; done
    user=$3; shift 3
    exec setpriv --reuid=$user --regid=$user --clear-groups --no-new-privs \\
        env HOME=/mnt/home PATH=/mnt/bin /mnt/venv/bin/python -m rayflake "$@"
"""


def as_nobody(cli, home, *arguments, **options):
    variables = {name: value for name, value in cli.environment.items() if "XDG" not in name}
    command = "unshare", "--mount", "sh", "-ec", _AS_NOBODY, "-", cli.venv, home, str(NOBODY)
    return run(*command, *arguments, env=variables, timeout=1800, **options)


def test_ray_and_a_native_package_from_nothing_give_the_digest_of_nix(cli, registry, tmp_path):
    # Its script sets a variable.
    project = ray_project(tmp_path / "project", '[tool.uv]\n[tool.rayflake]\nnative-packages = ["udunits2"]')
    copy_of(project, tmp_path / "home/project")
    as_nobody(cli, tmp_path / "home", "lock", "--check")
    result = as_nobody(cli, tmp_path / "home", "build", "--json", f"--to=docker://{registry}/nobody:1")
    report = json.loads(result.stdout)
    assert {"glibc", "ray", "added-native"} <= layers_built(result.stderr)
    assert (report["digest"], report["reusedLayers"]) == (manifest_digest(build_project(project)), [])
    assert as_nobody(cli, tmp_path / "home", "build").stdout.endswith(f"@{report['digest']}\n")
    podman("pull", "--tls-verify=false", image := report["references"][0])
    script = 'python -c "import ray"; test -f "$UDUNITS2_XML_PATH"; udunits2 -H km -W m'
    assert "1 km = 1000 m" in run_in(image, "bash", "-ec", script).stdout
    shutil.rmtree(tmp_path / "home")


def test_what_only_nix_can_make_is_named_and_then_taken_from_the_registry(cli, registry, tmp_path):
    setup = "import setuptools; setuptools.setup(name='app', version='1', py_modules=['hello'])"
    files = {"requirements.txt": "docopt==0.6.2", "setup.py": setup, "hello.py": "", ".python-version": "3.13"}
    rayflake("lock", project := write_files(tmp_path / "project", files))
    checkout, to = copy_of(project, tmp_path / "home/project"), f"--to=docker://{registry}/sources"
    refusal = as_nobody(cli, tmp_path / "home", "build", to, check=False)
    assert_refused(refusal, "the layer `code` needs the build backend of app", "Have CI run `rayflake build --to")

    rayflake("build", project, to, timeout=1800)
    for folder in (project, checkout):
        write_files(folder, {"hello.py": "print('edited')"})
    assert as_nobody(cli, tmp_path / "home", "build", to).stdout.endswith(f"@{manifest_digest(built(project))}\n")

    copy_of(small_project(tmp_path / "small"), tmp_path / "other/project")
    refusal = as_nobody(cli, tmp_path / "other", "build", check=False)
    assert_refused(refusal, "the layer `built-3` needs the build of docopt from source", "Have CI run")
    assert "Downloading" not in refusal.stderr


def test_a_version_a_label_a_variable_and_a_release_of_rayflake_remake_no_package(tmp_path):
    before = built(project := wheel_project(tmp_path / "project", "1"))
    flake = copy_of(ROOT, tmp_path / "flake")
    for name in ("python/rayflake/cli/build.py", "python/rayflake/plan/planner.py", "nix/api.nix"):
        (flake / name).write_text((flake / name).read_text() + "# edited\n")
    text = (flake / "pyproject.toml").read_text()
    (flake / "pyproject.toml").write_text(text.replace('\nversion = "', '\nversion = "99.', 1))
    text = (project / "pyproject.toml").read_text().replace('version = "1"', 'version = "2"')
    write_files(project, {"pyproject.toml": f'{text}[tool.rayflake]\nlabels.a = "b"\nenvironment.A = "b"\n'})
    rayflake("lock", project)
    result = rayflake("build", project, env=os.environ | {"PYTHONPATH": f"{flake}/python"})
    assert layers_built(result.stderr) == {"inventory"}
    assert changed_layers(before, project / ".rayflake/eks/oci") == {"code", "inventory"}


def test_a_file_that_is_larger_than_the_memory(tmp_path):
    project = wheel_project(tmp_path / "project", "1")
    built(project)
    (project / "uv.lock").unlink()
    wheel = make_wheel(project / "wheels", "changing", "1", {"changing.py": f"# {secrets.token_hex()}"})
    with zipfile.ZipFile(wheel, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped, zipped.open("big", "w") as file:
        file.writelines(bytes(2**20) for _ in range(490))
    rayflake("lock", project)
    variables = cache_without(tmp_path, "none")
    rayflake(
        "build", project, env=variables, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400_000_000,) * 2)
    )


def test_a_damaged_layer_is_made_again(tmp_path):
    project, variables = wheel_project(tmp_path / "project", "1"), cache_without(tmp_path, "layer-inventory")
    oci = built(project, env=variables)
    blob = (oci / "blobs" / layers_of(oci)["inventory"]["digest"].replace(":", "/")).resolve()
    sound, status = blob.read_bytes(), blob.stat()
    blob.write_bytes(bytes(len(sound)))
    os.utime(blob, ns=(status.st_atime_ns, status.st_mtime_ns))
    result = rayflake("build", project, env=variables)
    assert "is damaged, and is made again" in result.stderr
    assert (result.stdout.strip().partition("@")[2], blob.read_bytes()) == (manifest_digest(oci), sound)


@pytest.mark.parametrize("bound", ["0", "30"])
def test_clean_and_the_bound_free_what_no_other_project_uses(bound, tmp_path):
    variables = cache_without(tmp_path, "layer-inventory") | {"RAYFLAKE_CACHE_GB": bound}
    one, other = (wheel_project(tmp_path / name, "1") for name in ("one", "other"))
    write_files(one, {".rayflake/output/model": "kept", ".rayflake/pushed.json": "{}"})

    def is_whole(project):
        return all(blob.exists() for blob in (project / ".rayflake/eks/oci/blobs/sha256").iterdir())

    for project in (one, other):
        rayflake("build", project, env=variables)
    assert (is_whole(one), is_whole(other)) == (bound != "0", True)
    assert "Would free" in rayflake("clean", one, "--dry-run", env=variables).stdout
    assert is_whole(one) == (bound != "0")
    assert "stays: another project" in rayflake("clean", one, env=variables).stdout
    assert (is_whole(other), (one / ".rayflake/eks/oci").is_symlink()) == (True, False)
    assert (one / ".rayflake/output/model").exists() and (one / ".rayflake/pushed.json").exists()
    rayflake("clean", other, env=variables)
    assert list(tmp_path.glob("cache-*/rayflake/builds/items/*")) == []
