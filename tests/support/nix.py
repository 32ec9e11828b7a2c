"""Building with the host's Nix."""

import json
import shutil
from pathlib import Path

from support.process import run

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/fixtures"
_BUILD_SECONDS = 3600
# A project's plan is made in a derivation, which must be written to the store.
EVALUATE = ("nix-instantiate", "--eval", "--read-write-mode")


def _build(*arguments):
    result = run("nix", "build", "--no-link", "--json", *arguments, timeout=_BUILD_SECONDS)
    return Path(json.loads(result.stdout)[0]["outputs"]["out"])


def nix_build(attribute, flake=ROOT):
    return _build(f"{flake}#{attribute}")


def nix_string(text):
    return json.dumps(str(text), ensure_ascii=False).replace("${", "\\${")


def call(function, project_dir, arguments=""):
    """The Nix expression that calls one of the flake's `lib` functions on a folder."""
    api = f"(import (/. + {nix_string(ROOT / 'nix')})).api"
    return f"({api}.{function} {{ projectDir = /. + {nix_string(project_dir)}; {arguments} }})"


def build_expression(expression, check=True):
    return run("nix-build", "--no-out-link", "--expr", expression, check=check, timeout=_BUILD_SECONDS)


def build_project(project_dir, attribute="eks-image.oci"):
    """Builds an attribute of a project's image, as the flake does for the stock project."""
    image, dot, rest = attribute.partition(".")
    expression = call("mkImage", project_dir, f"image = {nix_string(image.removesuffix('-image'))};") + dot + rest
    return Path(build_expression(expression).stdout.strip())


def packages_of(project_dir):
    """What a project's image would hold. Nothing is built."""
    expression = call("mkImage", project_dir) + ".inventory.packages"
    return json.loads(run(*EVALUATE, "--strict", "--json", "--expr", expression).stdout)


def behind(project, image="eks"):
    """The derivations and the sources of a project's image."""
    derivation = run("nix-instantiate", "--expr", call("mkImage", project, f"image = {nix_string(image)};")).stdout
    return run("nix-store", "--query", "--requisites", derivation.strip()).stdout.split()


def rebuild(project, image, *steps):
    """Builds twice the derivations behind an image whose names end in one of `steps`. They must not differ."""
    paths = behind(project, image)
    for step in steps:
        [derivation] = (path for path in paths if path.endswith(f"{step}.drv"))
        for options in ([], ["--check"]):
            run("nix-store", "--realise", *options, derivation, timeout=_BUILD_SECONDS)


def copy_of(source, target):
    """A writable copy: the tests may run from the store."""
    litter = shutil.ignore_patterns(".git", "__pycache__", ".*_cache", ".hypothesis", ".rayflake", "result", "result-*")
    shutil.copytree(source, target, ignore=litter)
    run("chmod", "-R", "u+w", target)
    return target
