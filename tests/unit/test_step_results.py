"""What of a step's work goes into its layer, what stops the build, and what the inventory says afterwards."""

import base64
import hashlib
import os
import socket
import stat
from contextlib import chdir
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from rayflake.supply_chain.sbom.components import bill_for
from rayflake_builders.step import leaks
from rayflake_builders.step.changes import changes, snapshot
from rayflake_builders.step.leaks import refuse_leaks
from rayflake_builders.step.leftovers import Leftovers
from rayflake_builders.step.root import remove
from rayflake_builders.step.run import _connect, _hidden
from rayflake_core.audit.summary import summarize
from rayflake_core.errors import BuildError
from rayflake_core.trees import files_under
from rayflake_make.after_steps import StepDone, after_steps
from rayflake_make.layers.step import declared_in
from support.made_up_tokens import made_up_token
from support.projects import write_files

SITE = "usr/lib/python3.13/site-packages"


def written_by(root, work, **variables):
    root.mkdir(exist_ok=True)
    before = snapshot(root, is_leftover := Leftovers(root, variables))
    work()
    return changes("it", root, before, snapshot(root, is_leftover), "1000:100", [])


def writing(root, files, **variables):
    return written_by(root, lambda: write_files(root, files), **variables)


def test_only_a_programs_own_cache_is_left_out_and_not_what_is_named_like_one(tmp_path):
    kept = [
        *("opt/t/.locks/a", "opt/t/huggingface/download/model.bin", "opt/t/huggingface/token", "opt/t/.cache/pip/a"),
        *("opt/t/huggingface/.gitattributes", "opt/t/.run_history", "opt/t/__pycache__/kernel.nbi"),
        *("opt/m/.cache/huggingface/download/model.bin", "opt/hf/hub/models--a--b/blobs/1"),
    ]
    left = [
        *("home/ray/.cache/pip/a", "root/.cache/uv/a", "data/pip/a", "root/.wget-hsts", "home/ray/.python_history"),
        *("home/ray/.cache/huggingface/token", "data/hf/stored_tokens", "opt/t/__pycache__/a.pyc", "tmp/a"),
        *("opt/hf/hub/.locks/models--a--b/1.lock", "opt/hf/xet/logs/1.log", "opt/hf/.checked", "opt/__pycache__/a.pyc"),
        *("opt/m/.cache/huggingface/download/a/b.metadata", "opt/m/.cache/huggingface/.gitignore", "var/log/app/1"),
    ]
    written = writing(tmp_path, dict.fromkeys(kept + left, ""), PIP_CACHE_DIR="/data/pip/", HF_HOME="/data/hf")
    assert sorted(path[1:] for path, entry in written.items() if entry.source) == sorted(kept)
    assert "/var/log/app" in written
    assert not {"/data", "/opt/__pycache__", "/opt/hf/hub/.locks", "/root"} & written.keys()


def bind(path):
    with chdir(path.parent), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path.name)


@pytest.mark.parametrize(
    ("work", "problem"),
    [
        (lambda jq: jq.with_name(".wh.jq").touch(), r"/bin/\.wh\.jq, which has a name that starts with `\.wh\.`"),
        (lambda jq: write_files(jq.parent, {".wh.a/b": ""}), r"/bin/\.wh\.a/b, which has a name"),
        (lambda jq: (jq.unlink(), os.mkfifo(jq)), "/bin/jq, which is a fifo"),
        (lambda jq: bind(jq.with_name("agent")), "/bin/agent, which is a socket"),
    ],
)
def test_what_a_layer_cannot_hold_stops_the_step(work, problem, tmp_path):
    jq = write_files(tmp_path, {"bin/jq": ""}) / "bin/jq"
    with pytest.raises(BuildError, match=f"the step `it` left {problem}"):
        written_by(tmp_path, lambda: work(jq))


@pytest.mark.parametrize("bit", [stat.S_ISUID, stat.S_ISGID])
def test_a_setuid_or_setgid_file_stops_the_step(bit, tmp_path):
    write_files(tmp_path, {"bin/jq": ""})
    after = snapshot(tmp_path, Leftovers(tmp_path, {}))
    # Nix's sandbox, where the tests run too, lets no chmod set these.
    mode, *rest = after["/bin/jq"]
    with pytest.raises(BuildError, match=r"the step `it` left /bin/jq, which is setuid or setgid.*chmod ug-s"):
        changes("it", tmp_path, {}, after | {"/bin/jq": (mode | bit, *rest)}, "1000:100", [])
    mode, *rest = after["/bin"]
    assert "/bin/jq" in changes("it", tmp_path, {}, after | {"/bin": (mode | bit, *rest)}, "1000:100", [])


def test_a_token_that_a_step_writes_stops_it_until_it_is_silenced(tmp_path):
    written = writing(tmp_path, {"opt/login": (token := made_up_token("hugging-face"))})
    with pytest.raises(
        BuildError, match=r"`it` wrote a Hugging Face token to /opt/login.*\[token:/opt/login\]"
    ) as stop:
        refuse_leaks("it", written, {}, [])
    assert token not in str(stop.value)
    refuse_leaks("it", written, {}, ["token:/opt/*"])
    with pytest.raises(BuildError, match="wrote the secret in HF_TOKEN"):
        refuse_leaks("it", written, {"HF_TOKEN": token.encode()}, ["token:/opt/*"])


def test_a_token_is_found_where_a_large_file_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(leaks, "_PIECE", 2**15)
    written = writing(tmp_path, {"big": "\0" * (2**15 + 2**14 - 9) + made_up_token("github")})
    with pytest.raises(BuildError, match="a GitHub token"):
        refuse_leaks("it", written, {}, [])


def test_a_sample_in_a_published_wheel_is_let_through_unless_the_step_changed_the_file(tmp_path):
    sample = f"TOKEN = '{made_up_token('hugging-face')}'"
    digest = base64.urlsafe_b64encode(hashlib.sha256(sample.encode()).digest()).decode().rstrip("=")
    files = {f"{SITE}/hub/testing.py": sample, f"{SITE}/hub-1.dist-info/RECORD": f"hub/testing.py,sha256={digest},1\n"}
    refuse_leaks("it", written := writing(tmp_path, files), {}, [])
    write_files(tmp_path, {f"{SITE}/hub/testing.py": f"{sample} "})
    with pytest.raises(BuildError, match=r"hub/testing\.py"):
        refuse_leaks("it", written, {}, [])


@pytest.mark.parametrize(
    "encode",
    [
        quote,
        *(
            lambda secret, user=user: base64.b64encode(f"{user}:{secret}".encode()).decode()
            for user in ["a", "ab", "abc"]
        ),
    ],
)
def test_a_given_secret_is_found_in_base64_and_in_an_address(encode, tmp_path):
    written = writing(tmp_path, {"config.json": encode(secret := "open sesame&1")})
    with pytest.raises(BuildError, match=r"wrote the secret in KEY to /config\.json"):
        refuse_leaks("it", written, {"KEY": secret.encode()}, [])


def metadata(name, version, site=SITE):
    return {
        f"{site}/{name}-{version}.dist-info/METADATA": f"Name: {name}\nVersion: {version}\nLicense-Expression: MIT\n"
    }


def locked(name, version, kind="pypi"):
    return {"type": kind, "name": name, "version": version, "layer": "below", "build": "0", "subdir": "noarch"}


def stepped(folder, work, now):
    """The inventory and the step's declarations. The step ran on six 1, idna 1 and jq, and the lock has those `now`."""

    def layer(claims, declared):
        return SimpleNamespace(document={"summary.json": summarize(claims), "declared.json": declared}.get)

    def files_of(package):
        return metadata(package["name"], package["version"]) if package["type"] == "pypi" else {"usr/bin/jq": ""}

    root, below = write_files(folder / "root", metadata("six", "1") | metadata("idna", "1") | {"usr/bin/jq": ""}), []
    for package in now:
        top = write_files(folder / package["name"], files_of(package))
        below += ((f"/{each.relative_to(top)}", each, f"{package['type']}:{top.name}") for each in files_under(top))
    written = written_by(root, lambda: work(root))
    whiteout = write_files(folder, {"empty": ""}) / "empty"
    own = [(path, each.source or whiteout, "step:it") for path, each in written.items() if each.source is not None]
    layers = {"below": layer(below, {}), "step-it": layer(own, declared := declared_in(written))}
    steps = [StepDone("it", "step-it", network=True)]
    return after_steps({"name": "a", "image": "eks", "packages": now}, layers, steps), declared


def upgrade_six(root):
    remove(root / SITE / "six-1.dist-info")
    write_files(root, metadata("six", "2"))


def test_the_inventory_and_the_sbom_have_what_a_step_installed_and_lack_what_it_removed(tmp_path):
    def work(root):
        upgrade_six(root)
        remove(root / "usr/bin/jq")
        write_files(root, metadata("Py_YAML", "3") | metadata("six", "2", "opt/env") | metadata("idna", "0", "opt/env"))

    inventory, declared = stepped(tmp_path, work, [locked("six", "1"), locked("idna", "1"), locked("jq", "1", "conda")])
    listed = {each["name"]: (each["version"], each["layer"]) for each in inventory["packages"]}
    assert listed == {"idna": ("1", "below"), "py-yaml": ("3", "step-it"), "six": ("2", "step-it")}
    assert [each["name"] for each in inventory["removedBySteps"]] == ["six", "jq"]
    assert [
        (each.purl.removeprefix("pkg:pypi/"), each.license) for each in bill_for(inventory, declared).components
    ] == [*(("idna@0", "MIT"), ("idna@1", None), ("py-yaml@3", "MIT"), ("six@2", "MIT"))]


@pytest.mark.parametrize("work", [upgrade_six, lambda root: remove(root / SITE / "six-1.dist-info")])
def test_a_step_that_replaced_a_version_which_the_lock_no_longer_has_must_run_again(work, tmp_path):
    with pytest.raises(BuildError, match=r"leaves the lock's six-1\.5 half in place.*`rayflake lock --update it`"):
        stepped(tmp_path, work, [locked("six", "1.5")])


@pytest.mark.parametrize("name", ["PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_INDEX_URL"])
def test_a_step_gets_the_indexes_and_may_write_the_password_of_none(name, tmp_path, monkeypatch):
    monkeypatch.setenv(name, value := "https://me:hunter-one@a.test/simple https://me:hunter%2Ftwo@b.test/simple")
    routes = _connect(tmp_path / "connected")
    assert routes[name] == value
    for number, password in enumerate(["hunter-one", "hunter%2Ftwo", "hunter/two"]):
        written = writing(tmp_path / str(number), {"opt/saved": password})
        with pytest.raises(BuildError, match=f"wrote the secret in {name}"):
            refuse_leaks("it", written, _hidden({}, routes), [])
