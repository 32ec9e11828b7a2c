"""The flags for a cluster that a team shares."""

import json
import re
import shlex

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rayflake.deploy import values
from rayflake_core.errors import UserError
from support.manifests import job_pods, manifest_object, manifest_text, refusal
from support.process import run

quick = settings(derandomize=True, database=None, deadline=None, max_examples=40)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.text("$(){}`\\\"' A\n")


def container(pod):
    return pod["spec"]["containers"][0]


def as_kubelet_expands(text):
    return re.sub(r"\$\$|\$\([^)]*\)", lambda found: "$" if found[0] == "$$" else "EXPANDED", text)


def variables(pod):
    return {each["name"]: as_kubelet_expands(each["value"]) for each in container(pod)["env"]}


def test_every_object_and_pod_has_the_namespace_the_labels_and_the_access():
    options = "--namespace=vision", "--labels=a=1,example.com/b=", "--labels=c=y", "--pull-secret=ecr", "--toleration=t"
    objects = [*yaml.safe_load_all(manifest_text("rayjob", "--image=a", "--pod-monitor", *options))]
    objects += [manifest_object(kind, *options) for kind in ("raycluster", "prepull")]
    labels = {"a": "1", "example.com/b": "", "c": "y"}
    assert [each["metadata"] for each in objects] == [{"name": "rayflake", "namespace": "vision", "labels": labels}] * 4
    for pod in (*job_pods(*options).values(), objects[-1]["spec"]["template"]):
        assert labels.items() <= pod["metadata"]["labels"].items()
        assert pod["spec"]["imagePullSecrets"] == [{"name": "ecr"}]
        assert {"key": "t", "operator": "Exists"} in pod["spec"]["tolerations"]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("a/b=c:NoExecute", {"operator": "Equal", "value": "c", "effect": "NoExecute"}),
        ("a/b=", {"operator": "Equal", "value": ""}),
        ("a/b:NoSchedule", {"operator": "Exists", "effect": "NoSchedule"}),
    ],
)
def test_a_toleration_is_written_as_its_taint_and_keeps_the_gpus(text, fields):
    gpus, own = job_pods("--gpus=1", f"--toleration={text}")["workers"]["spec"]["tolerations"]
    assert (gpus["key"], own) == ("nvidia.com/gpu", {"key": "a/b", **fields})


def test_the_head_has_its_own_size_and_nodes():
    pods = job_pods("--node-selectors=pool=gpu", "--head-node-selectors=pool=cpu", "--head-cpu=6", "--head-memory=20Gi")
    pools = {name: pod["spec"]["nodeSelector"]["pool"] for name, pod in pods.items()}
    assert pools == {"head": "cpu", "submitter": "cpu", "workers": "gpu"}
    assert container(pods["head"])["resources"]["requests"] == {"cpu": 6, "memory": "20Gi"}
    assert pods["head"]["spec"]["volumes"][0]["emptyDir"]["sizeLimit"] == "20Gi"


@quick
@given(texts)
@example("$(HOME) $$ $$(A) $")
def test_a_variable_reaches_pods_and_machines_as_typed(text):
    pods = job_pods(f"--env=A={text}")
    assert variables(pods["head"])["A"] == variables(pods["workers"])["A"] == text
    options = manifest_object("ray-up", f"--env=A={text}")["docker"]["run_options"]
    assert shlex.split(" ".join(options))[-1] == f"--env=A={text}"


def test_the_users_variable_replaces_ours():
    env = container(job_pods("--env=NVIDIA_VISIBLE_DEVICES=all")["head"])["env"]
    assert env == [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]


@pytest.mark.parametrize("text", ["-1e3", "+0o7", "-.5", "1_0", "n"])
def test_what_only_kubectl_would_take_for_a_number_is_quoted(text):
    assert f"value: '{text}'" in manifest_text("raycluster", "--image=a", f"--env=A={text}")


def test_a_claim_is_read_only_when_all_its_mounts_are():
    pod = job_pods("--volume=a:/a:ro", "--volume=b:/b:ro", "--volume=b:/c")["workers"]
    mounts = {each["mountPath"] for each in container(pod)["volumeMounts"] if each.get("readOnly")}
    claims = [each["persistentVolumeClaim"] for each in pod["spec"]["volumes"][2:]]
    assert (mounts, claims) == ({"/a", "/b"}, [{"claimName": "a", "readOnly": True}, {"claimName": "b"}])


@pytest.mark.parametrize(
    ("options", "asked", "limit"),
    [
        ("--ephemeral-storage=50Gi", "50Gi", "50Gi"),
        ("--scratch=1Ti", "1024Gi", None),
        ("--scratch=1500Mi --ephemeral-storage=1Gi", "2524Mi", "2524Mi"),
        ("--scratch=nvme:1Ti", None, None),
    ],
)
def test_a_worker_asks_for_the_nodes_disk_that_it_will_fill(options, asked, limit):
    resources = container(job_pods(*options.split())["workers"])["resources"]
    assert [resources[side].get("ephemeral-storage") for side in ("requests", "limits")] == [asked, limit]


def test_scratch_is_the_volume_that_ray_spills_to():
    def source(option):
        pod = job_pods(option)["workers"]
        names = {each["mountPath"]: each["name"] for each in container(pod)["volumeMounts"]}
        [volume] = (each for each in pod["spec"]["volumes"] if each["name"] == names["/tmp/ray"] == names["/scratch"])
        return volume

    assert source("--scratch=9Gi")["emptyDir"] == {"sizeLimit": "9Gi"}
    claim = source("--scratch=nvme:9Gi")["ephemeral"]["volumeClaimTemplate"]["spec"]
    assert (claim["storageClassName"], claim["resources"]) == ("nvme", {"requests": {"storage": "9Gi"}})


def test_spot_is_for_the_workers_alone_and_keeps_efas_zone():
    pods = job_pods("--spot", "--instance-type=p5.48xlarge")
    operators = {name: set(re.findall(r'"(In|NotIn)"', json.dumps(pod))) for name, pod in pods.items()}
    assert operators == {"head": {"NotIn"}, "submitter": {"NotIn"}, "workers": {"In"}}
    assert set(pods["workers"]["spec"]["affinity"]) == {"nodeAffinity", "podAffinity"}
    machines = manifest_object("ray-up", "--spot")["available_node_types"]
    markets = {name: each["node_config"].get("InstanceMarketOptions") for name, each in machines.items()}
    assert markets == {"head": None, "workers": {"MarketType": "spot"}}


@pytest.mark.parametrize("kind", ["rayjob", "raycluster"])
def test_the_queue_is_named_on_the_object_and_on_no_pod(kind):
    written = manifest_object(kind, "--queue=training", "--priority-class=urgent")
    assert written["metadata"]["labels"] == {
        "kueue.x-k8s.io/queue-name": "training",
        "kueue.x-k8s.io/priority-class": "urgent",
    }
    assert written["spec"] == manifest_object(kind)["spec"]


def test_retries():
    assert manifest_object("rayjob", "--retries=3")["spec"]["backoffLimit"] == 3


@settings(quick, max_examples=15)
@given(st.text("$(){}`\\\"' A\n!é"))
def test_a_runtime_env_survives_kubernetes_and_the_submitters_shell(tmp_path_factory, text):
    wanted = {"env_vars": {"A": text}, "pip": [text]}
    file = tmp_path_factory.mktemp("job") / "runtime-env.yaml"
    file.write_text(yaml.safe_dump(wanted))
    job = manifest_object("rayjob", f"--runtime-env={file}")["spec"]
    # A stand-in for the operator, which quotes the JSON as a Go string.
    quoted = json.dumps(json.dumps(yaml.safe_load(job["runtimeEnvYAML"])))
    environment = variables(job["submitterPodTemplate"])
    script = "".join(f"{name}={shlex.quote(value)}; " for name, value in environment.items())
    assert json.loads(run("bash", "-c", script + as_kubelet_expands(f"printf %s {quoted}")).stdout) == wanted


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("env_vars: {A: 1}", "env_vars.A. Put its value in quotes"),
        ("env_vars: [A]", "NAME: "),
        ("a: 1\n---\nb: 2", "Join"),
    ],
)
def test_a_bad_runtime_env_is_named(tmp_path, text, advice):
    (tmp_path / "env.yaml").write_text(text)
    said = refusal("rayjob", "--image=a", "--runtime-env", tmp_path / "env.yaml")
    assert "env.yaml" in said and advice in said


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("rayjob --namespace=a.b", "at most 63 lower-case"),
        *((f"rayjob --labels={each}", "KEY=VALUE") for each in ("a", "a=b,", "'a=b c'", "A.b/c=d", "a=" + "b" * 64)),
        ("rayjob --labels=app.kubernetes.io/instance=a", "Use --name"),
        ("rayjob --labels=kueue.x-k8s.io/queue-name=a", "Use --queue"),
        ("rayjob --labels=ray.io/cluster=a", "KubeRay finds its pods"),
        ("rayjob --env=my-secret", "--env-from-secret"),
        ("rayjob --env=A=\udcff", "Use UTF-8"),
        ("rayjob --toleration=a:noschedule", "The effects are NoSchedule"),
        ("rayjob --node-selectors=kubernetes.io/arch=arm64", "the pod needs amd64"),
        ("rayjob --head-cpu=0", "from 1 to"),
        ("rayjob --head-memory=8G", "--head-memory '8G'"),
        ("rayjob --scratch=/mnt/nvme", "STORAGE_CLASS:SIZE"),
        ("rayjob --scratch=1Gi --volume=a:/scratch", "another volume"),
        ("rayjob --queue=a --max-workers=3", "fixed size"),
        (f"rayjob --queue={'a' * 64}", "at most 63"),
        ("rayjob --priority-class=a", "Add --queue"),
        ("rayjob --retries=-1", "from 0 to"),
        ("raycluster --retries=1", "is for rayjob"),
        ("ray-up --namespace=a", "is for raycluster, rayjob, prepull and workbench"),
        ("ray-up --spot --instance-type=g5.xlarge --capacity-block=cr-0123abcd", "Leave one out"),
    ],
)
def test_bad_input_is_told_what_is_allowed(arguments, advice):
    assert advice in refusal("--image=a", *shlex.split(arguments))


@quick
@given(st.text() | st.text("a1.:/=,Gi-"))
@pytest.mark.parametrize("parse", [values.label, values.variable, values.toleration, values.scratch])
def test_any_text_is_accepted_or_refused_with_advice(parse, text):
    try:
        assert parse(text)
    except UserError as error:
        assert " Use " in str(error)
