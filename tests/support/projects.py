"""Small projects and packages, made on the spot."""

import base64
import hashlib
import json
import secrets
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from support.nix import FIXTURES, build_expression, call, copy_of
from support.process import run

_LAYOUTS = tempfile.TemporaryDirectory(prefix="layouts-")


def rayflake(*arguments, **options):
    return run(sys.executable, "-m", "rayflake", *arguments, **options)


def assert_refused(result, *words):
    """A short error that has the words, and no traceback."""
    assert result.returncode != 0, result.stdout
    assert "Traceback" not in result.stderr, result.stderr
    for word in words:
        assert word in result.stderr, result.stderr


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def git(folder, *arguments):
    return run("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments)


def commit_all(folder):
    for step in (["init"], ["add", "."], ["commit", "-m", "all"]):
        git(folder, *step)
    return folder


def built(project, *options, **run_options):
    """The OCI layout that `rayflake build` gives."""
    rayflake("build", project, *options, timeout=1800, **run_options)
    return last_layout(project)


def last_layout(project):
    """A copy, which the next build leaves be."""
    copy = Path(tempfile.mkdtemp(dir=_LAYOUTS.name), "oci")
    return shutil.copytree(project / ".rayflake/eks/oci", copy, symlinks=True)


def small_project(folder, settings=""):
    copy_of(FIXTURES / "small", folder)
    with (folder / "pyproject.toml").open("a") as file:
        file.write(f"\n[tool.rayflake]\n{settings}\n")
    return folder


def new_project(folder, body, **lock_options):
    """`body` continues the [project] table."""
    folder.mkdir(exist_ok=True)
    head = 'tool.poetry.package-mode = false\n[project]\nname = "case"\nversion = "1"\nrequires-python = "~=3.13"\n'
    (folder / "pyproject.toml").write_text(f"{head}{body}\n")
    rayflake("lock", folder, **lock_options)
    return folder


def wheel_project(folder, version, *more):
    """A locked uv project with no source package. Its wheel `changing` is one that no cache has ever held."""
    wheel = make_wheel(folder / "wheels", "changing", version, {"changing.py": f"# {secrets.token_hex()}"})
    text = f"""
        [project]
        name = "wheeled"
        version = "1"
        requires-python = ">=3.11"
        dependencies = {json.dumps(["changing", "markupsafe==3.0.2", *more])}
        [tool.uv.sources]
        changing.path = "wheels/{wheel.name}"
    """
    rayflake("lock", write_files(folder, {"pyproject.toml": text, "hello.py": ""}))
    return folder


def python_of(project, arguments=""):
    return build_expression(call("mkPoetryEnv", project, arguments)).stdout.strip() + "/bin/python"


def make_wheel(folder, name, version, files, *, requires=(), tag="py3-none-any", extras=()):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Provides-Extra: {each}\n" for each in extras)
        + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **files,
    }
    folder.mkdir(parents=True, exist_ok=True)
    wheel = folder / f"{name}-{version}-{tag}.whl"
    record = f"{info}/RECORD,,\n"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=").decode()
            record += f'"{path}",sha256={digest},{len(text.encode())}\n'
        if f"{info}/RECORD" not in files:
            archive.writestr(f"{info}/RECORD", record)
    return wheel


def manifest_digest(oci):
    return json.loads((oci / "index.json").read_bytes())["manifests"][0]["digest"]


def layers_of(oci):
    """Each layer's descriptor, by the layer's name."""

    def blob(digest):
        return json.loads((oci / "blobs" / digest.replace(":", "/")).read_bytes())

    manifest = blob(manifest_digest(oci))
    names = [entry["created_by"].split()[-1] for entry in blob(manifest["config"]["digest"])["history"]]
    return dict(zip(names, manifest["layers"], strict=True))


def changed_layers(before, after):
    old, new = layers_of(before), layers_of(after)
    return {name for name in old | new if old.get(name) != new.get(name)}


def state_of(folder):
    """Each file's content and each link's target."""
    entries = (entry for entry in folder.rglob("*") if entry.is_symlink() or entry.is_file())
    return {entry: entry.readlink() if entry.is_symlink() else entry.read_bytes() for entry in entries}


def with_first_native_pins(project):
    """Gives a locked project the native packages of the first release."""
    released = json.loads((FIXTURES / "released/trainer/rayflake.lock").read_bytes())
    lock = project / "rayflake.lock"
    lock.write_text(json.dumps(json.loads(lock.read_bytes()) | {"packages": released["packages"]}, indent=2))
    return project
