"""Building with the layers that a real registry has."""

import hashlib
import json
import os
import shutil
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
import yaml
import zstandard

from rayflake.image import cache_format
from rayflake.registry.cosign import open_key
from rayflake.registry.reference import parse_reference
from rayflake.registry.repository import Repository
from rayflake_core.layers.layout import MANIFEST
from support.caches import cache_without, item_of
from support.empty_store import layers_built, with_empty_store
from support.nix import ROOT, build_expression, build_project, call, copy_of
from support.process import run
from support.projects import assert_refused, built, layers_of, manifest_digest, rayflake, small_project, wheel_project
from support.registry import free_port, running_registry


def test_an_empty_machine_builds_only_what_changed(cli, registry, tmp_path):
    project = wheel_project(tmp_path / "project", "1", "wcwidth==0.2.13", "idna==3.10", "six==1.17.0", "toml==0.10.2")
    cli.shell(f"rayflake build --to docker://{registry}/runner:1 --sbom {tmp_path}/before.json", project)
    wheel_project(project, "2", "wcwidth==0.2.13", "idna==3.10", "six==1.17.0", "toml==0.10.2")
    (project / "hello.py").write_text("print('edited')")
    checkout = copy_of(project, tmp_path / "checkout")

    script = f"rayflake build --json --to docker://{registry}/runner:2 --sbom {tmp_path}/reused.json"
    result, downloads = with_empty_store(cli, tmp_path / "machine", script, checkout)

    full = built(project, "--no-reuse", "--sbom", tmp_path / "built.json")
    report = json.loads(result.stdout)
    assert report["references"] == [f"{registry}/runner@{manifest_digest(full)}"]
    (changed,) = (name for name in layers_of(full) if name.startswith("pure-") and name not in report["reusedLayers"])
    assert layers_built(result.stderr) == {changed, "loader", "inventory"}
    # Python compiles the new wheel. The layer's other wheels come as they are, from its last blob.
    assert [name.partition("-")[0] for name in downloads] == ["python"]
    assert (tmp_path / "reused.json").read_bytes() == (tmp_path / "built.json").read_bytes()
    run(
        "skopeo",
        "--insecure-policy",
        "copy",
        "--src-tls-verify=false",
        f"docker://{registry}/runner:2",
        f"dir:{tmp_path}/all",
    )


@pytest.mark.slow
def test_a_binary_cache_of_the_layers_spares_nix_their_inputs(cli, tmp_path):
    project = wheel_project(tmp_path / "project", "1")
    layers = build_expression(f"with {call('mkImage', project)}; layers ++ [ planner ]").stdout.split()
    run("nix", "copy", "--to", f"file://{tmp_path}/cache?compression=none", *layers)
    expression = call("mkImage", project).replace(str(Path(__file__).parents[2]), str(cli.repository))
    (tmp_path / "image.nix").write_text(f"{expression}.oci")
    options = f"--no-out-link --option substituters file://{tmp_path}/cache --option require-sigs false"
    script = f"cat $({cli.repository}/bootstrap nix-build {options} image.nix)/index.json"
    result, downloads = with_empty_store(cli, tmp_path / "machine", script, tmp_path)
    assert json.loads(result.stdout)["manifests"][0]["digest"] == manifest_digest(build_project(project))
    assert not [name for name in downloads if name.lower().startswith(("gcc", "markupsafe", "pip-", "uv-"))]


@pytest.fixture(scope="module")
def pushed(tmp_path_factory):
    """A project whose image and signed entries a registry has. `build` first takes its own layer out of the cache."""
    folder = tmp_path_factory.mktemp("reuse")
    project = wheel_project(folder / "project", "1")
    with running_registry(folder) as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv("COSIGN_PASSWORD", "for the test")
        for name in ("ours", "theirs"):
            run("cosign", "generate-key-pair", "--output-key-prefix", folder / name)
        oci = built(project, "--to", f"docker://{address}/source:1", "--sign-layers", folder / "ours.key")
        digest, layers = manifest_digest(oci), layers_of(oci)
        plan = json.loads(rayflake("plan", project, "--json").stdout)
        (name,) = (package["layer"] for package in plan["packages"] if package["name"] == "changing")
        source = Repository(parse_reference(f"{address}/source"))
        key = item_of(oci, layers[name]).suffix[1:]

        def build(*options, command="build"):
            shutil.rmtree(project / ".rayflake")
            variables = cache_without(folder, f"layer-{name}")
            result = rayflake(command, project, *options, cwd=folder, env=variables, timeout=1800)
            assert f"@{digest}\n" in result.stdout
            return result.stderr

        yield SimpleNamespace(
            address=address,
            folder=folder,
            build=build,
            layer=name,
            blob=layers[name],
            key=key,
            source=source,
            manifest=source.manifest(cache_format.tags_for(key)[0]),
            storage=folder / "storage",
            log=folder / "log",
        )


def test_a_layer_is_mounted_from_another_repository_and_not_downloaded(pushed):
    before = len(pushed.log.read_text())
    reuse = "--reuse", f"{pushed.address}/source:1", "--reuse-key=theirs.pub", "--reuse-key=ours.pub"
    said = pushed.build("--to", f"docker://{pushed.address}/mounted:1", *reuse)
    assert pushed.layer not in layers_built(said)
    requests = pushed.log.read_text()[before:]
    assert f"mount={pushed.blob['digest'].replace(':', '%3A')}" in requests
    assert f"GET /v2/source/blobs/{pushed.blob['digest']}" not in requests
    # The new repository is a cache of its own.
    assert pushed.layer not in layers_built(pushed.build("--to", f"docker://{pushed.address}/mounted:2"))


def test_a_layer_is_fetched_for_a_destination_that_is_no_registry(pushed, tmp_path):
    said = pushed.build(
        "--to", f"oci:{tmp_path}/out", "--reuse", f"docker://{pushed.address}/source", "--reuse-key=ours.pub"
    )
    assert pushed.layer not in layers_built(said)
    assert (tmp_path / "out/blobs" / pushed.blob["digest"].replace(":", "/")).stat().st_size == pushed.blob["size"]


def test_no_reuse_builds_the_layer(pushed):
    assert pushed.layer in layers_built(pushed.build("--to", f"docker://{pushed.address}/source:2", "--no-reuse"))


def test_what_the_gitlab_job_writes_stays_out_of_the_next_image(tmp_path):
    job = yaml.safe_load((ROOT / "examples/ci/gitlab.yml").read_text())["build-image"]
    (sbom,) = job["artifacts"]["paths"]
    assert job["script"][-1].endswith(f" --sbom {sbom}")
    project = small_project(tmp_path / "project")
    first = rayflake("build", "--sbom", sbom, cwd=project).stdout
    assert (project / sbom).is_file()
    assert rayflake("build", cwd=project).stdout == first


def test_a_registry_that_is_down_costs_a_warning(pushed):
    said = pushed.build("--reuse", f"127.0.0.1:{free_port()}/gone", "--reuse-key=ours.pub")
    assert "warning" in said
    assert pushed.layer in layers_built(said)


def tags_in(name):
    return json.loads(run("skopeo", "list-tags", "--tls-verify=false", f"docker://{name}").stdout)["Tags"]


def _entries(pushed):
    found = cache_format.listing_in(pushed.manifest).entries.items()
    return {key: pushed.source.blob(entry, 2**30) for key, entry in found}


def _offering(pushed, name, *manifests):
    """A new repository that has the sound entries and the layer, under these manifests."""
    repository = Repository(parse_reference(f"{pushed.address}/{name}"))
    for blob in [cache_format.CONFIG, *_entries(pushed).values()]:
        repository.upload(blob)
    assert repository.mount(pushed.blob["digest"], pushed.source)
    for tag, manifest in zip(cache_format.tags_for(pushed.key), manifests, strict=False):
        repository.put_manifest(tag, manifest, MANIFEST)
    return repository.name


def test_another_repositorys_layer_is_built_unless_a_named_key_has_signed_its_entry(pushed):
    entries = _entries(pushed)
    unsigned = cache_format.manifest_of(entries)
    by_another = cache_format.manifest_of(entries, open_key(str(pushed.folder / "theirs.key"), "--key"))
    changed_since = json.loads(pushed.manifest)
    changed_since["layers"] = [each for each in changed_since["layers"] if pushed.key in each["annotations"].values()]
    unreadable = json.loads(pushed.manifest) | {"annotations": {"rayflake.signature": "{"}}
    manifests = unsigned, by_another, json.dumps(changed_since).encode(), json.dumps(unreadable).encode()
    name = _offering(pushed, "untrusted", *manifests)
    said = pushed.build("--reuse", name, "--reuse-key=ours.pub")
    assert pushed.layer in layers_built(said)
    assert f"{name} has layers that none of your keys has signed" in said


def test_a_build_that_signs_takes_only_signed_entries_from_its_destination(pushed):
    name = _offering(pushed, "signing", cache_format.manifest_of(_entries(pushed)))
    options = "--to", f"docker://{name}:1", "--sign-layers=ours.key"
    assert pushed.layer in layers_built(pushed.build(*options))
    tags = tags_in(name)
    assert pushed.layer not in layers_built(pushed.build(*options))
    assert tags_in(name) == tags


def test_a_warm_build_signs_the_entries_that_were_left_unsigned(pushed):
    name = f"{pushed.address}/signed-later"
    pushed.build("--to", f"docker://{name}:1")
    rayflake("build", pushed.folder / "project", f"--to=docker://{name}:1", f"--sign-layers={pushed.folder}/ours.key")
    options = f"--to={name}-released", "--key=theirs.key", f"--reuse={name}", "--reuse-key=ours.pub"
    assert pushed.layer not in layers_built(pushed.build(*options, command="release"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("build --to docker://{0}/a --reuse {0}/source", "Add `--reuse-key cosign.pub` here"),
        ("release --to {0}/a --key ours.key --reuse {0}/source", "Add `--reuse-key cosign.pub` here"),
        ("build --reuse {0}/source --reuse-key absent.pub", "absent.pub: no such file"),
        ("build --reuse {0}/source --reuse-key ours.key", "Give the .pub file"),
        ("build --reuse-key ours.pub", "Add --reuse REF"),
        ("build --to docker://{0}/a --sign-layers ours.pub", "the key that --sign-layers names does not open"),
        ("build --to oci:out --sign-layers ours.key", "Add --to docker://"),
        # The destination needs no key, so these get as far as the project.
        ("build --to docker://{0}/a:1 --reuse {0}/a", "nowhere"),
        ("release --to {0}/a --key ours.key --reuse {0}/a", "nowhere"),
    ],
)
def test_a_missing_or_wrong_key_stops_it_before_any_work(pushed, arguments, words):
    result = rayflake(*arguments.format(pushed.address).split(), "nowhere", cwd=pushed.folder, check=False)
    assert_refused(result, words)


def _edited(entry):
    """Its layer's digest is now that of the configuration: a blob that exists, and is no layer."""
    content = msgspec.msgpack.decode(zstandard.decompress(entry))
    record = json.loads(content["files"]["layer.json"])
    record |= {"digest": f"sha256:{hashlib.sha256(cache_format.CONFIG).hexdigest()}", "size": len(cache_format.CONFIG)}
    content["files"]["layer.json"] = json.dumps(record).encode()
    return zstandard.compress(msgspec.msgpack.encode(content))


DAMAGE = {
    "sound": lambda entries, key: entries,
    "missing": lambda entries, key: {other: entry for other, entry in entries.items() if other != key},
    "of-another-layer": lambda entries, key: entries | {key: next(iter(entries.values()))},
    "cut-short": lambda entries, key: entries | {key: entries[key][:-40]},
    "edited": lambda entries, key: entries | {key: _edited(entries[key])},
    "foreign": lambda entries, key: entries,
    "collected": lambda entries, key: entries,
    "rotted": lambda entries, key: entries | {key: entries[key] + os.urandom(8)},
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_layer_whose_entry_is_not_sound_is_built(damage, pushed):
    repository = Repository(parse_reference(f"{pushed.address}/{damage}"))
    entries = DAMAGE[damage](_entries(pushed), pushed.key)
    for blob in [cache_format.CONFIG, b"{}", *entries.values()]:
        repository.upload(blob)
    manifest = json.loads(cache_format.manifest_of(entries))
    if damage == "foreign":
        manifest["config"] |= {"digest": f"sha256:{hashlib.sha256(b'{}').hexdigest()}", "size": 2}
    repository.put_manifest(cache_format.tags_for(pushed.key)[0], json.dumps(manifest).encode(), MANIFEST)
    if damage != "collected":
        assert repository.mount(pushed.blob["digest"], pushed.source)
    if damage == "rotted":
        (data,) = pushed.storage.glob(f"**/blobs/sha256/*/{hashlib.sha256(entries[pushed.key]).hexdigest()}/data")
        data.write_bytes(bytes(data.stat().st_size))

    said = pushed.build("--to", f"docker://{repository.name}:1")

    assert (pushed.layer in layers_built(said)) == (damage != "sound")
    with urllib.request.urlopen(f"http://{pushed.address}/v2/{damage}/blobs/{pushed.blob['digest']}") as blob:
        assert f"sha256:{hashlib.sha256(blob.read()).hexdigest()}" == pushed.blob["digest"]
