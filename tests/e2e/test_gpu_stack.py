"""The parts under nix/pkgs/. The upstream releases are never downloaded here; test_efa_proof.py goes further."""

import hashlib
import json
import os
import shlex
import shutil
import sys
import tarfile
import uuid
from pathlib import Path

import pytest

from support.efa import STAND_INS, publish, recipes
from support.nix import ROOT, build_expression, copy_of, nix_string
from support.process import run
from support.projects import assert_refused, rayflake, small_project
from support.web import serving_folder

SCOPE = f"""
with builtins; with import (/. + {nix_string(ROOT / "nix")});
let
  pkgs = pkgsFor stock;
  withVersion = packages: name: version: packages // {{ ${{name}} = packages.${{name}} // {{ inherit version; }}; }};
in
"""


def evaluate(expression, **options):
    return run("nix-instantiate", "--eval", "--json", "--strict", "--expr", SCOPE + expression, **options)


@pytest.mark.stock
def test_cuda_nccl_and_openmpi_build_one_program_that_runs(tmp_path):
    folders = build_expression(SCOPE + "[ pkgs.cuda pkgs.nccl pkgs.openmpi stock.prefix ]").stdout.split()
    cuda, nccl, openmpi, toolchain = folders
    version, glibc, loader = json.loads(evaluate("[ pkgs.nccl.version stock.prefix.glibc stock.prefix.loader ]").stdout)
    environment = os.environ | {"PATH": f"{toolchain}/bin", "HOME": str(tmp_path)}
    variables = [f"CUDA_HOME={cuda}", f"NCCL_HOME={nccl}", f"MPI_HOME={openmpi}", "NVCC_GENCODE=-arch=sm_90"]
    run("make", *variables, cwd=copy_of(STAND_INS / "nccl-tests", tmp_path / "program"), env=environment)

    libraries = f"{nccl}/lib:{cuda}/lib:{openmpi}/lib:{glibc}"
    program = [loader, "--library-path", libraries, tmp_path / "program/build/all_reduce_perf"]
    mpirun = [f"{openmpi}/bin/mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    offline = [shutil.which("unshare"), "--net", "sh", "-c", f'{shutil.which("ip")} link set lo up && exec "$@"', "sh"]
    output = run(*offline, *mpirun, *program, env=environment).stdout
    major, minor, patch = map(int, version.split("."))
    assert f"sum 3, NCCL {major * 10000 + minor * 100 + patch}, CUDA 13" in output


def test_the_recipe_of_nccl_tests_links_nothing_to_the_driver():
    make = shlex.split(json.loads(evaluate("pkgs.nccl-tests.compiled.steps").stdout).splitlines()[0])
    commands = run(*make, "--dry-run", cwd=STAND_INS / "nccl-tests").stdout.split()
    assert "-lmpi" in commands
    assert "-lcuda" not in commands


def test_an_efa_image_is_the_default_one_with_our_parts_for_condas_libfabric():
    images = json.loads(
        evaluate("""
        map (kind: let image = buildImage stock kind; in {
          inherit (image.inventory) packages;
          layers = map (layer: layer.outPath) image.layers;
        }) [ "eks" "eks-efa" "ec2-efa" ]""").stdout
    )
    plain, eks, ec2 = images
    assert {each["name"] for each in plain["packages"] if each not in eks["packages"]} == {"libfabric", "libfabric1"}
    added = [each for each in eks["packages"] if each not in plain["packages"]]
    assert {each["name"] for each in added} == {"aws-ofi-nccl", "gdrcopy", "libfabric", "nccl-tests"}
    assert all(each["type"] == "source" and each["license"] and each["version"] in each["url"] for each in added)
    dropped = {layer.partition("-layer-")[2] for layer in set(plain["layers"]) - set(eks["layers"])}
    assert dropped == {"libfabric", "loader", "inventory"}
    assert eks["layers"][:-1] == ec2["layers"][:-1]


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        (
            '(pkgsFor (stock // { native.packages = withVersion stock.native.packages "gcc" "16.1.0"; })).nccl-tests',
            "works with gcc 15 or older, and rayflake.lock has gcc 16.1.0",
        ),
        (
            'pkgs.aws-ofi-nccl.override { libfabric = pkgs.libfabric // { version = "1.9.1"; }; }',
            "needs libfabric 1.22 or later, not 1.9.1",
        ),
        ("(pkgsFor (stock // { cudaPackages = [ ]; })).nccl", "has no NCCL"),
    ],
    ids=["gcc", "libfabric", "nccl"],
)
def test_what_cannot_work_is_refused_at_evaluation(expression, reason):
    assert_refused(evaluate(f"({expression}).drvPath", check=False), reason)


def test_a_project_without_cuda_has_no_efa_image(tmp_path):
    environment = os.environ | {"RAYFLAKE_ARCHIVES": str(tmp_path)}
    result = rayflake("build", small_project(tmp_path / "small"), "--image", "eks-efa", env=environment, check=False)
    assert_refused(result, "small has no CUDA", "Build the eks image")


@pytest.fixture
def source(tmp_path):
    """GDRCopy's stand-in, with a content that the store has never held."""
    folder = copy_of(STAND_INS / "gdrcopy", tmp_path / "gdrcopy-0")
    (folder / "unique").write_text(uuid.uuid4().hex)
    (folder / "unique").chmod(0o775)
    (folder / "link").symlink_to("unique")
    (folder / "submodule").mkdir()
    return folder


def fetch(expression, archives):
    """Downloads what a derivation lacks, as `rayflake build` does."""
    derivation = run("nix-instantiate", "--expr", expression).stdout.strip()
    code = """if True:
        import sys
        from rayflake.image import downloads, fetch, nix, withheld
        fetch.fetch_missing(nix.unbuilt(sys.argv[1:]), downloads.Downloads(None, ""), withheld.Withheld())
    """
    environment = os.environ | {"RAYFLAKE_ARCHIVES": str(archives)}
    return run(sys.executable, "-c", code, derivation, env=environment, check=False)


@pytest.fixture
def no_github(tmp_path_factory):
    with serving_folder(tmp_path_factory.mktemp("empty")) as address:
        yield address


def test_a_local_archive_takes_the_place_of_the_download(source, tmp_path, no_github):
    expression = recipes("gdrcopy", archives={"gdrcopy": publish(source, "gdrcopy", tmp_path, no_github)})
    assert_refused(build_expression(expression, check=False), "could not download gdrcopy-0", "RAYFLAKE_ARCHIVES")

    assert fetch(expression, tmp_path).returncode == 0
    part = Path(build_expression(expression).stdout.strip())
    library = (part / "lib/libgdrapi.so").read_bytes()
    assert b"//usr/bin/bash" in library
    assert b"/nix/store" not in library
    assert (part / "share/licenses/gdrcopy/LICENSE").is_file()


def test_nix_alone_takes_a_local_archive_too(source, tmp_path, no_github):
    expression = recipes("gdrcopy.source", archives={"gdrcopy": publish(source, "gdrcopy", tmp_path, no_github)})
    run("nix-prefetch-url", "--unpack", f"file://{tmp_path}/gdrcopy-0.tar.gz")
    assert Path(build_expression(expression).stdout.strip(), "Makefile").is_file()


def test_a_wrong_local_archive_is_refused(source, tmp_path, no_github):
    expression = recipes("gdrcopy.source", archives={"gdrcopy": publish(source, "gdrcopy", tmp_path, no_github)})
    archive = tmp_path / "gdrcopy-0.tar.gz"
    assert_refused(fetch(expression, source), "which has no gdrcopy-0.tar.gz", no_github)

    archive.write_bytes(archive.read_bytes()[:-100])
    assert_refused(fetch(expression, tmp_path), "gdrcopy-0.tar.gz is no sound tar archive")

    with tarfile.open(archive, "w:gz") as tar:
        tar.add(source / "Makefile", "gdrcopy-0/../../Makefile")
    assert_refused(fetch(expression, tmp_path), "lies outside its folder")

    (source / "unique").write_text("another release")
    publish(source, "gdrcopy", tmp_path, no_github)
    assert_refused(fetch(expression, tmp_path), "gdrcopy-0.tar.gz has the wrong hash")


def test_a_local_archive_with_a_files_hash_is_checked_too(source, tmp_path, no_github):
    pin = publish(source, "gdrcopy", tmp_path, no_github)
    # As curl saves it.
    archive = (tmp_path / "gdrcopy-0.tar.gz").rename(tmp_path / "v0.tar.gz")
    content = archive.read_bytes()
    pin = {"url": pin["url"].replace("gdrcopy-0", "v0"), "sha256": hashlib.sha256(content).hexdigest()}
    expression = recipes("gdrcopy.source", archives={"gdrcopy": pin})

    archive.write_bytes(content[:-1])
    assert_refused(fetch(expression, tmp_path), "has the wrong hash", "RAYFLAKE_ARCHIVES")
    archive.write_bytes(content)
    assert fetch(expression, tmp_path).returncode == 0
    assert Path(build_expression(expression).stdout.strip()).read_bytes() == content


def test_a_part_that_would_not_work_fails_its_own_build(source, tmp_path):
    (source / "stand_in.c").write_text("int absent(void);\nint gdr_open(void) { return absent(); }\n")
    with serving_folder(tmp_path) as address:
        expression = recipes("gdrcopy", archives={"gdrcopy": publish(source, "gdrcopy", tmp_path, address)})
        result = build_expression(expression, check=False)
    assert_refused(result, "would not work", "undefined symbol: absent", "does not export gdr_pin_buffer")
