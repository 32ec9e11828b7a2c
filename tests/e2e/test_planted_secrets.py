"""A distinct made-up secret lies in each place that one could leak from. None may reach a layer, the store, a lock or
any output.
"""

import json
import os
import re
import secrets
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import pytest

from rayflake.image.local_cache import local_cache
from rayflake.registry.image import open_image
from rayflake_core.trees import files_under
from support.indexes import asking_for, write_pages
from support.made_up_tokens import made_up_token
from support.nix import ROOT, build_expression, build_project, call, copy_of, nix_build, nix_string, packages_of
from support.process import run
from support.projects import assert_refused, commit_all, git, make_wheel, manifest_digest, rayflake, write_files
from support.web import serving_folder

HEAD = '[project]\nname = "planted"\nversion = "1"\nrequires-python = "~=3.13"\n'
HATCHLING = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
NAMED_LIKE_SECRETS = ["secrets.yaml", "credentials.json", "kaggle.json", "kubeconfig", ".secrets.toml", ".npmrc"]


def private_key(body):
    return "key: |\n  -----BEGIN " + f"PRIVATE KEY-----\n  {body}{'A' * 40}\n"


def common_files(planted):
    files = {".gitignore": "local_settings.py\n", ".dockerignore": "**/from_docker.py\n", "planted/__init__.py": ""}
    for folder in ("", "src/", "planted/"):
        names = ["local_settings.py", "from_docker.py", ".env", *NAMED_LIKE_SECRETS]
        files |= {folder + name: planted[folder + name] for name in names}
        files[f"{folder}deploy.yaml"] = private_key(planted[f"{folder}deploy.yaml"])
    return files


def new_wheel(folder, name):
    """One that the store has never held, so that it is downloaded."""
    return make_wheel(folder, name, "1", {f"{name}.py": f"# {secrets.token_hex()}"})


def uv_project(folder, planted, site, stack):
    wheel = new_wheel(site, "six")
    query = "?token=" + planted["dependency's query"]

    class Guarded(asking_for("me", planted["dependency's password"])):
        def send_head(self):
            return super().send_head() if self.path.endswith(query) else self.send_error(403)

    address = stack.enter_context(serving_folder(site, Guarded))
    with_login = address.replace("//", "//me:{}@".format(planted["dependency's password"]))
    commit_all(
        write_files(
            folder, {"pyproject.toml": f'{HEAD}dependencies = ["six @ {with_login}/{wheel.name}{query}"]\n{HATCHLING}'}
        )
    )
    # git refuses another user's repository.
    run("chown", "-R", "4321", folder)
    return {}


def pip_project(folder, planted, site, stack):
    new_wheel(site / "path" / planted["index's path"] / "six", "six")
    # What uv reads the setup.py with.
    run(
        sys.executable,
        "-m",
        "pip",
        "download",
        "--dest",
        site / "path" / planted["index's path"] / "setuptools",
        "setuptools",
    )
    write_pages(site / "path" / planted["index's path"])
    new_wheel(site / "login/idna", "idna")
    by_address = new_wheel(site, "iniconfig")
    plain = stack.enter_context(serving_folder(site))
    # A token as the user, with no password.
    guarded = stack.enter_context(serving_folder(write_pages(site / "login"), asking_for(planted["index's login"], "")))
    lines = [
        f"--index-url {plain}/path/${{IN_PATH}}",
        "--extra-index-url " + guarded.replace("//", "//{}@".format(planted["index's login"])),
        f"iniconfig @ {plain}/{by_address.name}?token=${{IN_QUERY}}",
        *("six", "idna", "-e ."),
    ]
    files = {
        "requirements.txt": "\n".join(lines),
        "requirements/dev.txt": "-i https://me:{}@example.test/simple".format(planted["another requirements file"]),
        "setup.py": "import setuptools\nsetuptools.setup(name='planted', version='1', packages=['planted'])",
        "pyproject.toml": '[tool.rayflake]\ninclude = ["src", "planted"]',
    }
    write_files(
        folder, files | {name: planted[name] for name in ("notes.txt", "docs/plan.md", "configs/db.yaml", "scratch.py")}
    )
    return {"IN_PATH": planted["index's path"], "IN_QUERY": planted["address's query"]}


def poetry_project(folder, planted, site, stack):
    # A version that the cache has never held, so that the image's inventory is made anew and searched.
    head = HEAD.replace('version = "1"', f'version = "1+{secrets.token_hex()}"')
    commit_all(write_files(folder, {"pyproject.toml": f'{head}dependencies = ["six"]\n[tool.poetry]\n'}))
    return {}


def leaks(project, planted, older, said):
    """Each place whose secret is found, with where."""
    links = project / ".rayflake/eks"
    image = open_image(str((links / "oci").resolve()), links)
    texts = {"the output": said.encode(), "the configuration": json.dumps(image.settings).encode()}
    texts |= {lock.name: lock.read_bytes() for lock in project.glob("*.lock")}
    # uv itself repeats there the address of a dependency, as the user wrote it in pyproject.toml.
    texts["uv.lock"] = re.sub(rb'url = "[^"]*/six-[^"]*"', b"", texts.get("uv.lock", b""))
    texts |= {str(file): file.read_bytes() for file in (project / ".rayflake").glob("**/*.json")}
    for layer in (layer for layer in image.layers if layer.name in ("code", "inventory")):
        texts |= {f"{layer.name}:{each.name}": content.read() for each, content in image.members(layer) if content}
    found = [
        (place, where) for place, secret in planted.items() for where, text in texts.items() if secret.encode() in text
    ]
    # With all that the cache and the store have gained.
    stored = {*map(str, Path("/nix/store").iterdir()), *map(str, (local_cache().folder / "items").iterdir())} - older
    assert any("/layer-inventory." in path for path in stored)
    listed = run("grep", "-rFos", "-a", "-f", "-", *stored, input="\n".join(planted.values()), check=False).stdout
    return found + listed.splitlines()


@pytest.mark.parametrize("make", [uv_project, pip_project, poetry_project])
def test_no_planted_secret_is_found(make, tmp_path):
    planted, project = defaultdict(lambda: secrets.token_hex(12)), tmp_path / "project"
    older = set(map(str, [*Path("/nix/store").iterdir(), *local_cache().folder.glob("items/*")]))
    with ExitStack() as stack:
        variables = os.environ | make(write_files(project, common_files(planted)), planted, tmp_path / "site", stack)
        results = [rayflake(command, project, env=variables, timeout=1800) for command in ("lock", "plan", "build")]

        tokens = {
            kind: made_up_token(kind, secrets.token_hex()) for kind in ("hugging-face", "github", "aws-id", "wandb")
        }
        planted |= tokens
        settings = (project / "pyproject.toml").read_text()
        table = settings + "[tool.rayflake]" * ("[tool.rayflake]" not in settings)
        for name, text in (
            ("planted/hub.py", f"login({tokens['hugging-face']!r})"),
            ("src/sync.sh", f"export AWS_ACCESS_KEY_ID={tokens['aws-id']}"),
            ("pyproject.toml", f'{table}\nenvironment.WANDB_API_KEY = "{tokens["wandb"]}"'),
            ("pyproject.toml", f'{table}\nlabels.source = "{tokens["github"]}"'),
        ):
            results.append(rayflake("build", write_files(project, {name: text}), env=variables, check=False))
            assert_refused(results[-1], name, " holds a")
            (project / name).unlink()
            write_files(project, {"pyproject.toml": settings})
    options = "--image=a", f"--env=HF_TOKEN={tokens['hugging-face']}"
    results.append(rayflake("manifest", "rayjob", *options, cwd=project, check=False))
    assert_refused(results[-1], "--env-from-secret")
    assert leaks(project, planted, older, "".join(each.stdout + each.stderr for each in results)) == []


@pytest.mark.parametrize("is_worktree", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_mkimage_copies_no_ignored_or_excluded_file_into_the_store_and_still_misses_it(is_worktree, tmp_path):
    kept = {"pyproject.toml": f'{HEAD}[tool.uv]\n[tool.rayflake]\nexclude = ["notes"]'}
    kept |= {"train.py": f"# {secrets.token_hex()}", ".env.judge": "API_KEY=dummy\r\n"}
    left = dict.fromkeys(["local.py", "notes/a.txt", ".env-prod", ".env.other", "site.key~"], "DB=sesame")
    top = commit_all(write_files(tmp_path / "top", {".gitignore": "local.py"}))
    if is_worktree:
        git(top, "worktree", "add", top := tmp_path / "worktree")
    rayflake("lock", project := write_files(top / "a/project", kept | left))
    assert packages_of(project)
    copies = [
        file.parent for file in Path("/nix/store").glob("*-source/train.py") if file.read_text() == kept["train.py"]
    ]
    assert [{str(file.relative_to(copy)) for file in files_under(copy)} for copy in copies] == [
        {*kept, "uv.lock", "rayflake.lock"}
    ]
    refusal = build_expression(call("mkImage", write_files(project, {"train.py": "import local"})), check=False)
    assert "[import:" in refusal.stderr


def test_every_way_to_build_chooses_the_same_files_and_what_rayflake_wrote_is_not_among_them(tmp_path):
    files = {
        "pyproject.toml": f"{HEAD}[tool.uv]\n",
        "train.py": "",
        "configs/base.yaml": "rate: 3",
        "configs/deploy.yaml": private_key(secrets.token_hex()),
        "rows.json": json.dumps(["row"] * 2_000_000),
        ".gitignore": "*.png",
        "logo.png": "committed all the same",
        "flake.nix": f"""{{
            inputs.rayflake.url = {nix_string(f"path:{copy_of(ROOT, tmp_path / 'rayflake')}")};
            outputs = {{ self, rayflake }}: {{ image = rayflake.lib.mkImage {{ projectDir = ./.; }}; }};
        }}""",
    }
    project = write_files(tmp_path / "project", files)
    git(commit_all(project), "add", "--force", "logo.png")
    run("nix", "flake", "lock", cwd=project)
    rayflake("lock", project)
    write_files(commit_all(project), {"stray.csv": "", "ignored.png": ""})
    script = """
        rayflake() { "$0" -m rayflake "$@"; }
        rayflake build --json --sbom sbom.cdx.json > build.json
        rayflake build --json --sbom sbom.json | tee again.json >/dev/null
        rayflake plan --json > plan.json
        rayflake diff --json .rayflake/eks/oci .rayflake/eks/oci > diff.json
        rayflake manifest rayjob --image a > job.yaml
        rayflake build
    """
    digest = (
        run("bash", "-eo", "pipefail", "-c", script, sys.executable, cwd=project, timeout=1800)
        .stdout.strip()
        .partition("@")[2]
    )
    assert {json.loads((project / name).read_text())["digest"] for name in ("build.json", "again.json")} == {digest}
    image = open_image(str((project / ".rayflake/eks/oci").resolve()), tmp_path)
    (code,) = (layer for layer in image.layers if layer.name == "code")
    names = [member.name for member, content in image.members(code) if content]
    wanted = {*files, "flake.lock", "rayflake.lock", "uv.lock"} - {"configs/deploy.yaml", "rows.json"}
    assert names == [f"workspace/{name}" for name in sorted(wanted)]
    assert manifest_digest(build_project(project)) == digest
    (project / "stray.csv").unlink()
    assert manifest_digest(nix_build("image.oci", commit_all(project))) == digest
    git(project, "archive", "--prefix=archive/", f"--output={tmp_path}/a.tar", "HEAD")
    run("tar", "--extract", "--file=a.tar", cwd=tmp_path)
    assert rayflake("build", tmp_path / "archive").stdout.endswith(f"@{digest}\n")
