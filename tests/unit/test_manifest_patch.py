import contextlib
import copy
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.deploy.patch import Patch, patched
from rayflake_core.errors import UserError
from support.manifests import job_pods, manifest_object, manifest_text, refusal

quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@pytest.fixture
def patch(tmp_path):
    def write(text, name="patch.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return f"--patch={tmp_path / name}"

    return write


def for_workers(pod):
    group = {"groupName": "workers", "template": {"spec": pod}}
    return json.dumps({"kind": "RayCluster", "spec": {"workerGroupSpecs": [group]}})


def test_keys_are_merged_and_removed_in_the_order_of_the_files(patch):
    first = patch("spec: {ttlSecondsAfterFinished: 5, backoffLimit: 1, submitterPodTemplate: null}", "first.yaml")
    wanted = manifest_object("rayjob")
    wanted["spec"] |= {"ttlSecondsAfterFinished": 7, "backoffLimit": 1}
    del wanted["spec"]["submitterPodTemplate"]
    assert manifest_object("rayjob", first, patch("spec: {ttlSecondsAfterFinished: 7}")) == wanted


def test_a_clusters_patch_changes_one_container_of_a_job_and_nothing_else(patch):
    wanted = copy.deepcopy(job_pods("--env=A=1"))
    pod = wanted["workers"]["spec"]
    source = {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    change = {
        "name": "ray-worker",
        "securityContext": {"capabilities": {"add": ["IPC_LOCK"]}},
        "env": [source, {"name": "NVIDIA_VISIBLE_DEVICES", "$patch": "delete"}],
    }
    sidecar, disk = {"name": "side", "image": "a"}, {"name": "ray-logs", "hostPath": {"path": "/mnt"}}
    pod["containers"][0]["securityContext"]["capabilities"]["add"] = ["IPC_LOCK"]
    pod["containers"][0]["env"] = [source]
    pod["containers"].append(sidecar)
    pod["volumes"][1] = disk
    assert job_pods("--env=A=1", patch(for_workers({"containers": [sidecar, change], "volumes": [disk]}))) == wanted


def test_a_list_without_names_is_replaced(patch):
    pod = job_pods("--gpus=1", patch(for_workers({"tolerations": [{"key": "a"}]})))["workers"]
    assert pod["spec"]["tolerations"] == [{"key": "a"}]


def test_each_document_goes_to_its_kind(patch):
    option = patch(
        "---\nkind: PodMonitor\nspec: {jobLabel: a}\n---\nkind: DaemonSet\nspec: {minReadySeconds: 1}\n---\n"
    )
    job, monitor = yaml.safe_load_all(manifest_text("rayjob", "--image=a", "--pod-monitor", option))
    assert (monitor["spec"]["jobLabel"], {"jobLabel", "minReadySeconds"} & set(job["spec"])) == ("a", set())
    assert manifest_object("prepull", option)["spec"]["minReadySeconds"] == 1
    assert manifest_object("ray-up", patch("auth: {ssh_user: me}"))["auth"] == {"ssh_user": "me"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_stays_text_however_the_file_was_saved(patch, encoding):
    text = "\r\nmetadata:\r\n\r\n  annotations: {<<: {a: é}, day: 2026-01-01, at: 12:30, sign: =, 7: 'no', on: x}\r\n"
    wanted = {"a": "é", "day": "2026-01-01", "at": "12:30", "sign": "=", "7": "no", "on": "x"}
    assert manifest_object("rayjob", patch(text.encode(encoding)))["metadata"]["annotations"] == wanted


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("# nothing", "must hold keys and values"),
        ("- {op: add, path: /spec/a, value: 1}", "must hold keys and values"),
        ("spec:\n\ta: 1", "line 2"),
        ("spec: {a: 1}\nspec: {b: 1}", "line 2: `spec` stands twice"),
        (b"spec: {a: \xe9}", "UTF-8"),
        ("spec: &a {b: *a}", "nested too deeply"),
        ("[" * 5000, "nested too deeply"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "repeat too much"),
        ("spec: {a: !!binary YQ==}", "neither text nor a number"),
        ("#" * 2**21, "larger than 1 MiB"),
        ("kind: Rayjob", "Did you mean `RayJob`?"),
        ("kind: DaemonSet", "doesn't hold"),
        ("spec: [a]", "spec holds keys and values"),
        ("spec: {$patch: replace}", "not understood"),
        (for_workers({"containers": {"name": "a"}}), "containers holds a list"),
        (for_workers({"containers": [{"image": "a"}]}), "has no `name`"),
        (for_workers({"containers": [{"name": "ray_worker"}]}), "Did you mean `ray-worker`?"),
        (for_workers({}).replace('"workers"', '"worker"'), "Did you mean `workers`?"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_patch_is_named_with_its_fix(patch, text, advice):
    said = refusal("rayjob", "--image=a", patch(text))
    assert "patch.yaml" in said and advice in said


def test_a_missing_patch_is_named(tmp_path):
    assert "gone.yaml cannot be read: No such file" in refusal("rayjob", "--image=a", "--patch", tmp_path / "gone.yaml")


words = st.sampled_from(["kind", "RayCluster", "spec", "containers", "env", "ports", "name", "a", "$patch", "delete"])
parts = st.recursive(
    words | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
)


@quick
@given(st.dictionaries(words, parts, max_size=3).map(json.dumps) | st.text("a1:-[]{}&*!<?|'\"#, \n\t") | st.text())
def test_any_patch_is_refused_or_changes_nothing_the_second_time(tmp_path_factory, text):
    file = tmp_path_factory.getbasetemp() / "any-patch.yaml"
    file.write_text(text)
    documents = [{"kind": "RayJob", "spec": {"containers": [{"name": "a", "env": [{"name": "a"}]}]}}]
    before = copy.deepcopy(documents)
    with contextlib.suppress(UserError):
        once = patched(documents, Patch(file))
        assert patched(once, Patch(file)) == once
    assert documents == before


@pytest.mark.parametrize(
    "text",
    [
        for_workers({"containers": [{"name": "ray-worker", "volumeMounts": [{"mountPath": "/more"}]}]}),
        for_workers({"containers": None}),
        "spec: {rayClusterSpec: {headGroupSpec: null}}",
    ],
)
def test_a_patch_that_spoils_a_pod_is_named_when_the_storage_is_checked(patch, text):
    assert "See the patch" in refusal(
        "rayjob", "--image=a/b", "--volume=data:/data", "--storage=/data/runs", patch(text)
    )
