"""[tool.rayflake] and the project commands, on a small project."""

import asyncio
import hashlib
import json
import os
import secrets
import tomllib
from pathlib import Path

import pytest
import rattler
from pip._internal.models.index import PyPI

from rayflake.image import nix
from rayflake.image.build import Build, building
from rayflake.locks.native.names import conda_spec
from rayflake.model.project import load_project
from rayflake_builders.conda.channel import channel_url
from rayflake_core.audit.native_names import NATIVE_PACKAGES
from support.caches import cache_without
from support.nix import FIXTURES, ROOT, behind, build_expression, call, copy_of
from support.podman import load, podman, run_in
from support.process import run
from support.projects import (
    assert_refused,
    built,
    changed_layers,
    layers_of,
    manifest_digest,
    new_project,
    rayflake,
    small_project,
    write_files,
)
from support.web import serving_folder

TRICKY = 'it\'s "$(text)" ${and} \\ é\n'


def built_here(project):
    with building(load_project(project), "eks") as build:
        return build.image().oci


def test_the_settings_reach_the_image(tmp_path, registry):
    settings = f"""
        name = "team/trainer"
        tag = "v7"
        user = "root"
        include = ["*.py", "src", "conf", "conf/public.pem"]
        exclude = ["test_*.py"]
        environment = {{ GREETING = {json.dumps(TRICKY)} }}
        labels = {{ "com.example.note" = {json.dumps(TRICKY)} }}
        leave-out = {{ markupsafe = ["*.c"], gdb = ["bin/gdbserver"] }}
        native-packages = ["tree"]
        source.docopt.patches = ["docopt.patch"]
        [tool.other]
        since = 2025-01-01
    """
    project = small_project(tmp_path / "project", settings)
    (project / "docopt.patch").write_text("--- a/docopt.py\n+++ b/docopt.py\n@@ -12,0 +13 @@\n+PATCHED_BY = 'us'\n")
    wanted = ["conf/a b.yaml", "conf/public.pem", "hello.py", "src/model/__init__.py"]
    private = [
        "conf/.env",
        "conf/.env.local",
        "conf/.git/config",
        "conf/id_rsa",
        "conf/TLS.KEY",
        "conf/.aws/credentials",
    ]
    for name in [*wanted, *private, "src/test_model.py", "src/__pycache__/a.pyc", "notes.txt"]:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    assert rayflake("lock", project).stdout.endswith(" native packages, for Python 3.13 and glibc 2.34.\n")

    reference = rayflake(
        "build", project, "--image", "ec2", "--to", f"docker://{registry}/mine:1", timeout=1800
    ).stdout.strip()
    assert reference.startswith(f"{registry}/mine@sha256:")
    # A node unpacks again each layer above a new one.
    layers = list(layers_of(project / ".rayflake/ec2/oci"))
    assert layers.index("added-native") == layers.index("python-tools") + 1
    podman("pull", "--tls-verify=false", reference)
    script = """
import docopt, glob, importlib.metadata, json, model, os, shutil, subprocess
files = importlib.metadata.distribution("markupsafe").read_text("RECORD")
print(json.dumps([
    os.getuid(), os.environ["GREETING"], docopt.PATCHED_BY,
    sorted(filter(os.path.isfile, glob.glob("**", recursive=True, include_hidden=True))),
    "_speedups.c," in files, glob.glob("/usr/lib/*/site-packages/markupsafe/*.c"), shutil.which("gdbserver"),
    subprocess.check_output(["tree", "-i", "--noreport", "src/model"], text=True),
]))
"""
    seen = json.loads(run_in(reference, "python", "-Bc", script).stdout)
    assert seen == [0, TRICKY, "us", wanted, False, [], None, "src/model\n__init__.py\n"]
    assert json.loads(podman("inspect", reference).stdout)[0]["Labels"]["com.example.note"] == TRICKY
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    again = rayflake("build", project, "--image", "ec2", env=ascii_only).stdout
    assert again == f"team/trainer@{reference.split('@')[1]}\n"


@pytest.mark.slow
def test_gzip_layers_run(tmp_path):
    oci = built(small_project(tmp_path / "project", 'compression = "gzip"'))
    assert {layer["mediaType"].split("+")[1] for layer in layers_of(oci).values()} == {"gzip"}
    for layer in layers_of(oci).values():
        assert (oci / "blobs" / layer["digest"].replace(":", "/")).open("rb").read(2) == b"\x1f\x8b"
    assert run_in(load(oci, "localhost/rayflake-test:gzip"), "python", "hello.py").stdout == "hello from /workspace\n"


def test_an_edit_changes_the_code_layer_alone_and_a_build_outlives_garbage_collection(tmp_path):
    project = small_project(tmp_path / "project")
    before = built(project, env=cache_without(tmp_path, "layer-built"))
    (project / "hello.py").write_text("print('edited')\n")
    assert changed_layers(before, built(project)) == {"code"}

    kept = run("nix-store", "--query", "--requisites", project / ".rayflake/eks/nix/built-3").stdout
    for name in ("-docopt-0.6.2.tar.gz\n", "-docopt-0.6.2-wheel\n", "-rayflake-native\n"):
        assert name in kept

    moved = project.rename(tmp_path / "moved")
    assert all(blob.exists() for blob in built(moved).glob("blobs/*/*"))
    assert len(list(moved.glob(".rayflake/eks/images/*"))) == 1


def test_the_base_is_planned_again_only_when_something_but_code_has_changed(tmp_path, monkeypatch):
    project = small_project(tmp_path / "project")
    before = built(project)
    (project / "hello.py").write_text("print('edited')\n")
    with monkeypatch.context() as patch:
        patch.delattr(Build, "_making")
        patch.delattr(Build, "_make_plan")
        edited = built_here(project)
    assert changed_layers(before, edited) == {"code"}
    by_nix = build_expression(f"({call('mkImage', project)}).oci").stdout.strip()
    assert manifest_digest(Path(by_nix)) == manifest_digest(edited)

    sound = {name: (project / name).read_text() for name in ("pyproject.toml", "poetry.lock")}
    faults = [
        ({"pyproject.toml": sound["pyproject.toml"] + "\n[tool.rayflake.labelz]\n"}, "Did you mean `labels`?"),
        ({"pyproject.toml": sound["pyproject.toml"].replace("docopt", "other")}, "poetry.lock"),
        ({"poetry.lock": "damaged"}, "poetry.lock"),
        ({"rayflake.lock": "damaged"}, "rayflake.lock"),
    ]
    for edit, message in faults:
        for name, text in (sound | edit).items():
            (project / name).write_text(text)
        assert_refused(rayflake("build", project, check=False), message)


def test_a_build_with_no_change_starts_no_nix_and_still_sees_a_new_key(tmp_path, monkeypatch):
    project = small_project(tmp_path / "project")
    before = built(project)
    for slow_call in ("bootstrap", "evaluate", "realise", "keep"):
        monkeypatch.delattr(nix, slow_call)
    assert manifest_digest(built_here(project)) == manifest_digest(before)

    (project / "hello.py").write_text(f"'''-----BEGIN PRIVATE KEY-----\n{'A' * 64}'''")
    assert_refused(rayflake("build", project, check=False), "holds a private key")


def test_an_edit_to_a_patch_reaches_the_image(tmp_path):
    project = small_project(tmp_path / "project", 'source.docopt.patches = ["note.patch"]')
    images = []
    for note in ("one", "two"):
        header = "--- a/docopt.py\n+++ b/docopt.py\n@@ -1,1 +1,2 @@\n"
        first_line = ' """Pythonic command-line interface parser that will make you smile.\n'
        (project / "note.patch").write_text(f"{header}+# {note}\n{first_line}")
        images.append(built(project))
    assert changed_layers(*images) - {"code"}


def test_an_edit_to_a_folder_package_reaches_the_image(tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    (library / "pyproject.toml").write_text('[project]\nname = "library"\nversion = "1"\n')
    project = new_project(tmp_path / "project", f'dependencies = ["library @ {library.as_uri()}"]')
    images = []
    for answer in (1, 2):
        (library / "library.py").write_text(f"ANSWER = {answer}\n")
        images.append(built(project))
    assert changed_layers(*images)


def test_what_a_dockerfile_would_patch_add_and_start(tmp_path, registry):
    script = f'#!/bin/sh\necho {secrets.token_hex()} >/dev/null; echo started with "$@"\n'
    write_files(tmp_path / "served", {"start": script})
    with serving_folder(tmp_path / "served") as address:
        download = f'url = "{address}/start", sha256 = "{hashlib.sha256(script.encode()).hexdigest()}"'
        settings = f"""
            tag = "v3"
            patches.Six = ["six.patch"]
            files."/bin/start" = {{ {download}, executable = true }}
            files."/opt/venv/bin/tool" = {{ {download}, executable = true }}
            files."/etc/nccl.conf" = {{ {download} }}
            entrypoint = ["start", "--first"]
            command = ["two words"]
            environment.outPath = "plain"
        """
        project = small_project(tmp_path / "project", settings)
        (project / "six.patch").write_text("--- a/six.py\n+++ b/six.py\n@@ -30,0 +31 @@\n+MENDED = True\n")
        destinations = [f"--to=docker://{registry}/first", f"--to=docker://{registry}/second:own"]
        references = rayflake("build", project, *destinations, timeout=1800).stdout.split()
    digest = manifest_digest(project / ".rayflake/eks/oci")
    assert references == [f"{registry}/first@{digest}", f"{registry}/second@{digest}"]
    for tagged in ("second:own", "first:v3"):
        podman("pull", "--tls-verify=false", image := f"{registry}/{tagged}")
    assert run_in(image).stdout == "started with --first two words\n"
    check = """
import base64, hashlib, importlib.metadata, os, six
(file,) = (file for file in importlib.metadata.files("six") if file.name == "six.py")
digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_binary()).digest()).decode()
print(six.MENDED, digest.startswith(file.hash.value), os.environ["outPath"], os.readlink("/bin"))
"""
    assert run_in(image, "-c", check, options=["--entrypoint=python"]).stdout == "True True plain usr/bin\n"
    assert run_in(image, "/opt/venv/bin/tool", "/etc/nccl.conf", options=["--entrypoint=cat"]).stdout == script * 2


def test_a_large_pyproject_an_odd_name_and_a_file_name_that_is_no_text(tmp_path):
    project = small_project(tmp_path / "project", f'labels.long = "{"x" * 200_000}"')
    text = (project / "pyproject.toml").read_text()
    (project / "pyproject.toml").write_text(text.replace('name = "small"', 'name = "Noë Vévö"'))
    (project / os.fsdecode(b"caf\xe9.py")).write_text("print('latin')")
    assert rayflake("build", project, timeout=1800).stdout.startswith("noe-vevo@sha256:")
    image = load(project / ".rayflake/eks/oci", "localhost/rayflake-test:odd")
    assert run_in(image, "bash", "-c", "python caf*.py").stdout == "latin\n"


@pytest.mark.slow
def test_fetch_gets_what_the_named_image_needs(tmp_path):
    project = new_project(
        tmp_path / "project", 'dependencies = ["nvidia-cuda-runtime-cu12==12.8.90", "nvidia-nccl-cu12==2.27.3"]'
    )
    no_archives = os.environ | {"RAYFLAKE_ARCHIVES": str(tmp_path)}
    rayflake("fetch", project, env=no_archives, timeout=1800)
    assert_refused(rayflake("fetch", project, "--image", "eks-efa", env=no_archives, check=False), "RAYFLAKE_ARCHIVES")


def test_a_mistyped_image_or_destination_is_refused(tmp_path):
    project = small_project(tmp_path / "project")
    assert_refused(rayflake("build", project, "--image", "gke", check=False), "no image `gke`", "ec2")
    assert_refused(rayflake("build", project, "--to", "example.com/a", check=False), "docker://example.com/a")


def pins(project):
    python = tomllib.loads((project / "poetry.lock").read_text())["package"]
    native = json.loads((project / "rayflake.lock").read_text())["packages"]
    return {package["name"]: package["version"] for package in python + native}


def test_a_native_package_rebuilds_only_the_source_packages_that_are_built_against_it(tmp_path):
    def docopt(name, settings):
        rayflake("lock", project := small_project(tmp_path / name, settings))
        with building(load_project(project), "eks") as build:
            key = build._making().needs.digest("pypi:docopt")
        return key, *(path for path in behind(project) if path.endswith("docopt-0.6.2-wheel.drv"))

    plain = docopt("plain", "")
    assert docopt("program", 'native-packages = ["tree"]') == plain
    assert set(docopt("named", 'native-packages = ["tree"]\nsource.docopt.native-packages = ["tree"]')).isdisjoint(
        plain
    )
    project = small_project(tmp_path / "absent", 'source.docopt.native-packages = ["tree"]')
    assert_refused(rayflake("plan", project, check=False), "is built against tree, which is not in the image")


def test_lock_moves_only_what_it_is_asked_to(tmp_path):
    old = 'dependencies = ["six==1.15.0", "idna==3.4"]\n[tool.rayflake]\nnative-packages = ["jq 1.7.*", "tree 2.1.*"]'
    project = new_project(tmp_path / "project", old)
    before = pins(project)
    stock = {
        package["name"]: package["version"] for package in json.loads((ROOT / "rayflake.lock").read_text())["packages"]
    }
    assert dict(stock.items() - before.items()).keys() == {"jq"}

    text = (project / "pyproject.toml").read_text()
    (project / "pyproject.toml").write_text(text.replace("==", ">=").replace(" 1.7.*", "").replace(" 2.1.*", ""))
    rayflake("lock", project)
    assert pins(project) == before

    for name in ("Six", "jq"):
        before = pins(project)
        rayflake("lock", project, "--update", name)
        assert {key for key, version in pins(project).items() if before.get(key, version) != version} == {name.lower()}
    assert_refused(rayflake("lock", project, "--update", "idan", check=False), "Did you mean `idna`?")


def test_a_stored_lock_with_native_packages_of_its_own_gains_what_every_image_has(tmp_path):
    project = copy_of(FIXTURES / "released/pip", tmp_path / "project")
    before = json.loads((project / "rayflake.lock").read_bytes())["packages"]
    rayflake("lock", project)
    after = json.loads((project / "rayflake.lock").read_bytes())["packages"]
    assert {each["file"] for each in before} < {each["file"] for each in after}
    assert {"libgl", "tree"} <= {each["name"] for each in after}


def test_a_dockerfiles_names_are_solved_together(tmp_path):
    names = [
        "libomp-dev",
        "libxinerama-dev",
        "libxcursor-dev",
        "libxcb-cursor0",
        "libnl-3-dev",
        "libopenexr-dev",
        "gpg",
    ]
    names += ["default-jre-headless", "python3.12-dev", "gcc-c++"]
    project = small_project(tmp_path / "project", f"native-packages = {json.dumps(names)}")
    assert "stands for the image's own Python" in rayflake("lock", project).stderr
    assert {"llvm-openmp", "xcb-util-cursor", "openexr", "gnupg", "openjdk"} <= {
        each["name"] for each in json.loads((project / "rayflake.lock").read_bytes())["packages"]
    }


def test_no_name_of_apts_hides_another_package_of_conda_forges():
    names = asyncio.run(rattler.Gateway().names([rattler.Channel(channel_url())], ["linux-64", "noarch"]))
    assert {name for each in names if conda_spec(name := each.normalized) != name} == set()


def test_every_name_of_apts_leads_to_a_package_and_all_unknown_ones_are_reported_at_once(tmp_path):
    names = [native.apt_names.split()[0].replace("*", "17") for native in NATIVE_PACKAGES.values()]
    project = small_project(tmp_path / "project", f"native-packages = {json.dumps([*names, 'ffmepg', 'iputils-ping'])}")
    result = rayflake("lock", project, check=False)
    assert_refused(result, "`ffmepg`. Did you mean `ffmpeg`?", "`iputils-ping`.\n", "unpack = true")
    assert result.stderr.count("has no package") == 2, result.stderr


def test_lock_leaves_the_descriptions_in_a_users_lock_as_poetry_wrote_them(tmp_path):
    project = new_project(tmp_path / "project", 'dependencies = ["trove-classifiers"]')
    assert PyPI.netloc in (project / "poetry.lock").read_text()


def test_a_failed_lock_leaves_every_file_as_it_was(tmp_path):
    project = new_project(tmp_path / "project", 'dependencies = ["six"]')
    text = (project / "pyproject.toml").read_text()
    (project / "pyproject.toml").write_text(
        text.replace("six", "six>=999") + '[tool.rayflake]\nnative-packages = ["tree"]'
    )
    before = {file: file.read_bytes() for file in project.iterdir()}
    assert_refused(rayflake("lock", project, check=False), "six", "999")
    assert {file: file.read_bytes() for file in project.iterdir()} == before
