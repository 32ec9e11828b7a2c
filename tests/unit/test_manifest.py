import re
import shlex

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.cli import main
from rayflake.deploy import values
from rayflake.deploy.instances import INSTANCE_TYPES
from rayflake_core.errors import UserError
from support.manifests import manifest_text

IMAGE = "registry.example.com/ml/rayflake:1.0-efa"
ECR_IMAGE = "123456789012.dkr.ecr.eu-west-1.amazonaws.com/rayflake:1.0-efa"
NETWORK = ("--subnet=subnet-0123abcd", "--security-group=sg-0123abcd")
RESERVATION = "cr-0123456789abcdef0"
X86 = {"kubernetes.io/arch": "amd64"}
quick = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def documents(kind, *options):
    return list(yaml.safe_load_all(manifest_text(kind, f"--image={IMAGE}", *options)))


def cluster_spec(*options):
    return documents("raycluster", *options)[0]["spec"]


def pods(*options):
    spec = cluster_spec(*options)
    return spec["headGroupSpec"]["template"]["spec"], spec["workerGroupSpecs"][0]["template"]["spec"]


def variables(container):
    return {each["name"]: each["value"] for each in container.get("env", [])}


def worker_machine(*options):
    return documents("ray-up", *options)[0]["available_node_types"]["workers"]["node_config"]


@pytest.mark.parametrize("spelling", ["p5.48xlarge", "P5.48xlarge", " p5.48XLARGE\r"])
def test_an_instance_type_sizes_and_places_the_workers(spelling):
    _, worker = pods("--instance-type", spelling)
    devices = {"nvidia.com/gpu": 8, "vpc.amazonaws.com/efa": 32}
    assert worker["containers"][0]["resources"] == {
        "requests": {"cpu": 186, "memory": "1728Gi", **devices},
        "limits": {"memory": "1728Gi", **devices},
    }
    assert worker["nodeSelector"] == X86 | {"node.kubernetes.io/instance-type": "p5.48xlarge"}
    assert {each["key"] for each in worker["tolerations"]} == set(devices)
    assert "NVIDIA_VISIBLE_DEVICES" not in variables(worker["containers"][0])


@pytest.mark.parametrize("name", INSTANCE_TYPES)
def test_a_worker_leaves_room_on_its_machine(name):
    machine = INSTANCE_TYPES[name]
    requests = pods(f"--instance-type={name}")[1]["containers"][0]["resources"]["requests"]
    assert machine.vcpus / 2 < requests["cpu"] < machine.vcpus
    assert 0.6 < int(requests["memory"].removesuffix("Gi")) / machine.memory_gib < 0.85


def test_flags_describe_a_type_that_the_table_lacks():
    _, worker = pods("--instance-type=p9.huge", "--gpus=16", "--efa=2", "--cpus=100", "--memory=1Ti")
    wanted = {"cpu": 100, "memory": "1Ti", "nvidia.com/gpu": 16, "vpc.amazonaws.com/efa": 2}
    assert worker["containers"][0]["resources"]["requests"] == wanted
    assert worker["nodeSelector"] == X86 | {"node.kubernetes.io/instance-type": "p9.huge"}


def test_pods_without_gpus_see_none():
    head, _ = pods("--instance-type=p5.48xlarge")
    _, cpu_worker = pods()
    for pod in (head, cpu_worker):
        assert set(pod["containers"][0]["resources"]["requests"]) == {"cpu", "memory"}
        assert variables(pod["containers"][0])["NVIDIA_VISIBLE_DEVICES"] == "void"
        assert not {"tolerations", "initContainers"} & set(pod)


def test_no_pod_lands_on_an_arm_node():
    submitter = documents("rayjob")[0]["spec"]["submitterPodTemplate"]["spec"]
    assert [pod.get("nodeSelector") for pod in (*pods(), submitter)] == [X86] * 3


def test_shared_memory_is_in_memory():
    for pod in pods("--memory=8Gi"):
        [mount] = (each for each in pod["containers"][0]["volumeMounts"] if each["mountPath"] == "/dev/shm")
        assert {"name": mount["name"], "emptyDir": {"medium": "Memory", "sizeLimit": "8Gi"}} in pod["volumes"]


def test_efa_workers_pass_the_doctor_with_their_own_devices():
    _, worker = pods("--instance-type=p4d.24xlarge")
    [doctor] = worker["initContainers"]
    assert doctor["command"] == ["rayflake", "doctor", "--require", "gpu,efa"]
    assert doctor["resources"] == worker["containers"][0]["resources"]


@pytest.mark.parametrize("options", [["--instance-type=g5.xlarge"], ["--instance-type=p4d.24xlarge", "--efa=0"]])
def test_workers_without_efa_need_no_doctor_or_zone(options):
    assert not {"initContainers", "affinity"} & set(pods(*options)[1])


def test_access_options_reach_head_and_workers():
    options = "--service-account=trainer", "--env-from-secret=a", "--env-from-secret=b"
    for pod in pods(*options, "--volume=fsx:/data/", "--volume=fsx://mnt/my data"):
        container = pod["containers"][0]
        assert pod["serviceAccountName"] == "trainer"
        assert container["envFrom"] == [{"secretRef": {"name": "a"}}, {"secretRef": {"name": "b"}}]
        [claim] = (each for each in pod["volumes"] if each.get("persistentVolumeClaim") == {"claimName": "fsx"})
        paths = [each["mountPath"] for each in container["volumeMounts"] if each["name"] == claim["name"]]
        assert paths == ["/data", "/mnt/my data"]


@pytest.mark.parametrize(
    ("options", "least", "most", "autoscaling"),
    [
        ([], 2, 2, False),
        (["--workers=3", "--max-workers=3"], 3, 3, False),
        (["--workers=0", "--max-workers=8"], 0, 8, True),
    ],
)
def test_autoscaling(options, least, most, autoscaling):
    spec = cluster_spec(*options)
    [group] = spec["workerGroupSpecs"]
    assert (group["replicas"], group["minReplicas"], group["maxReplicas"]) == (least, least, most)
    assert group["labels"] == {"ray.io/node-group": group["groupName"]}
    assert spec.get("enableInTreeAutoscaling", False) == autoscaling


def test_metrics_are_open_only_for_a_pod_monitor():
    for monitored, plain in zip(pods("--pod-monitor"), pods(), strict=True):
        assert variables(monitored["containers"][0])["RAY_AUTH_SKIP_METRICS"] == "1"
        assert "RAY_AUTH_SKIP_METRICS" not in variables(plain["containers"][0])


@pytest.mark.parametrize(
    ("url", "host", "port", "uri", "tls"),
    [
        ("http://loki.monitoring:3100", "loki.monitoring", 3100, "/loki/api/v1/push", "off"),
        ("http://loki/loki/api/v1/push", "loki", 80, "/loki/api/v1/push", "off"),
        ("HTTPS://Logs.example.com/team/", "logs.example.com", 443, "/team/loki/api/v1/push", "on"),
    ],
)
def test_the_log_shipper_reads_rays_logs_and_writes_to_loki(url, host, port, uri, tls):
    for pod in pods(f"--loki-url={url}"):
        [shipper] = pod["initContainers"]
        wanted = {"host": host, "port": port, "uri": uri, "tls": tls}
        assert {f"--prop={key}={value}" for key, value in wanted.items()} <= set(shipper["args"])
        [mount] = shipper["volumeMounts"]
        assert {"name": mount["name"], "mountPath": "/tmp/ray"} in pod["containers"][0]["volumeMounts"]


@quick
@given(st.text(min_size=1).map(str.strip).filter(bool))
def test_any_entrypoint_survives_kubernetes_and_the_submitters_shell(command):
    entrypoint = documents("rayjob", f"--entrypoint={command}")[0]["spec"]["entrypoint"]
    words = shlex.split(entrypoint.replace("$$", "$"))
    assert words == ["bash", "-c", command] or shlex.join(words) == command


def test_ray_up_takes_its_region_and_login_from_an_ecr_image():
    [config] = documents("ray-up", f"--image={ECR_IMAGE}")
    assert config["provider"]["region"] == "eu-west-1"
    [login] = config["initialization_commands"]
    assert login.endswith(" 123456789012.dkr.ecr.eu-west-1.amazonaws.com")


@pytest.mark.parametrize(
    ("instance_type", "slots"),
    [
        ("g5.8xlarge", [(0, 1)]),
        ("p4d.24xlarge", [(0, 1), (1, 0), (2, 0), (3, 0)]),
        ("p6-b300.48xlarge", [(card, 0) for card in range(1, 17)]),
    ],
)
def test_ray_up_attaches_every_efa_device(instance_type, slots):
    primary, *others = worker_machine(f"--instance-type={instance_type}", *NETWORK)["NetworkInterfaces"]
    assert primary["InterfaceType"] == "interface"
    assert [(each["NetworkCardIndex"], each["DeviceIndex"]) for each in others] == slots
    assert {(each["SubnetId"], *each["Groups"]) for each in [primary, *others]} == {("subnet-0123abcd", "sg-0123abcd")}


@pytest.mark.parametrize(("options", "gpus"), [([], 4), (["--gpus=1"], 1), (["--gpus=0"], 0)])
def test_ray_up_declares_its_workers_to_the_autoscaler(options, gpus):
    workers = documents("ray-up", "--instance-type=g5.12xlarge", *options)[0]["available_node_types"]["workers"]
    assert workers["resources"] == {"GPU": gpus}
    assert workers["labels"] == cluster_spec()["workerGroupSpecs"][0]["labels"]


@pytest.mark.parametrize(
    ("flag", "market"), [("--capacity-reservation", None), ("--capacity-block", {"MarketType": "capacity-block"})]
)
def test_ray_up_starts_the_workers_alone_in_reserved_capacity(flag, market):
    types = documents("ray-up", "--instance-type=p5.48xlarge", f"{flag}={RESERVATION}")[0]["available_node_types"]
    head, worker = (types[name]["node_config"] for name in ("head", "workers"))
    target = {"CapacityReservationTarget": {"CapacityReservationId": RESERVATION}}
    assert (worker["CapacityReservationSpecification"], worker.get("InstanceMarketOptions")) == (target, market)
    assert not {"CapacityReservationSpecification", "InstanceMarketOptions"} & set(head)


def test_ray_up_sends_no_usage_statistics():
    [start] = (each for each in documents("ray-up")[0]["head_start_ray_commands"] if each.startswith("ray start"))
    assert "--disable-usage-stats" in start.split()


def test_ray_up_workers_pass_the_doctor_before_they_join():
    [config] = documents("ray-up", "--instance-type=p5.48xlarge", *NETWORK)
    *_, check, start = config["worker_start_ray_commands"]
    assert check == "rayflake doctor --require gpu,efa"
    assert start.startswith("ray start")


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        (["--instance-type=p5.48xlarge"], "Pass --subnet and --security-group"),
        ([], "Pass --security-group"),
        ([*NETWORK], "Pass --instance-profile"),
        ([*NETWORK, "--ami=ami-0123abcd", f"--image={ECR_IMAGE}"], "Pass --instance-profile"),
    ],
)
def test_ray_up_says_what_is_missing(options, warning, capsys):
    documents("ray-up", *options)
    assert warning in capsys.readouterr().err


def test_ray_up_is_quiet_when_nothing_is_missing(capsys):
    machine = worker_machine("--instance-type=p5.48xlarge", "--efa=32", *NETWORK, "--instance-profile=ray")
    assert machine["IamInstanceProfile"] == {"Name": "ray"}
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("rayjob --instance-type=p5.48xlarg", r"(?s)Did you mean p5\.48xlarge\?.*g6e: xlarge, .*add --gpus"),
        ("rayjob --instance-type=i4i.large", r"(?s)Known types.*0 for none"),
        ("rayjob --instance-type='a b' --gpus=1", "such as p5.48xlarge"),
        *(
            (f"{kind} --instance-type={name} --gpus=0", "has Arm CPUs")
            for kind in ("rayjob", "ray-up")
            for name in ("m7g.4xlarge", "g5g.xlarge", "c7gn.large", "is4gen.large", "p6e-gb200.36xlarge")
        ),
        ("rayjob --instance-type=g5.xlarge --gpus=2", "at most 1"),
        ("rayjob --instance-type=g5.xlarge --efa=1", "at most 0"),
        ("rayjob --instance-type=g5.xlarge --memory=16Gi", "less than 16Gi"),
        *(
            (f"rayjob --image={shlex.quote(image)}", r"Use \[REGISTRY/\]NAME\[:TAG\]")
            for image in ("", "Ray", "docker://a/b", "a b", "a:", "a:1\n", "a@sha256:12", "a//b", "a;b", "a" * 256)
        ),
        *(
            (f"rayjob --name={shlex.quote(name)}", "at most 47 lower-case letters")
            for name in ("", "Train", "my_job", "1st", "a-", "a.b", "a\n", "é", "a" * 48)
        ),
        ("rayjob --workers=0", "from 1 to"),
        ("rayjob --workers=99999999999", "from 1 to"),
        ("rayjob --workers=4 --max-workers=2", "from 4 to"),
        ("rayjob --workers=0 --max-workers=0", "from 1 to"),
        ("rayjob --gpus=-1", "from 0 to"),
        ("rayjob --memory=64GB", "Mi, Gi or Ti"),
        ("rayjob --memory=64Mi", "1Gi or more"),
        ("rayjob --service-account=''", "a Kubernetes name"),
        ("rayjob --env-from-secret=A", "a Kubernetes name"),
        *((f"rayjob --volume={each}", "CLAIM:/PATH") for each in ("a", "a:data", "a:/", "a:/x:z", "a:/x/../y")),
        ("rayjob --volume=a:/dev/shm/", "another volume"),
        ("rayjob --volume=a:/x --volume=b:/x", "another volume"),
        ("rayjob --entrypoint=' '", "a shell command"),
        *((f"rayjob --loki-url={each}", r"http\[s\]://HOST") for each in ("loki:3100", "http://a:99999", "http://[1]")),
        ("rayjob --instance-type=m7i.large --gpus=1", "at most 0"),
        ("raycluster --deadline=1h", "is for rayjob"),
        ("raycluster --entrypoint=x", "is for rayjob"),
        ("raycluster --region=us-east-1", "is for ray-up"),
        ("ray-up --pod-monitor", "is for raycluster and rayjob"),
        ("ray-up --gpus=1", "Add --instance-type"),
        ("ray-up --instance-type=p5.48xlarge --capacity-block=cb-1", "such as cr-"),
        (f"ray-up --capacity-block={RESERVATION}", "Add --instance-type"),
        (f"ray-up --capacity-block={RESERVATION} --capacity-reservation={RESERVATION}", "Leave one out"),
        (f"rayjob --capacity-reservation={RESERVATION}", "is for ray-up"),
        ("ray-up --region=Oregon", "such as us-west-2"),
        ("ray-up --instance-profile=arn:aws:iam::1:instance-profile/x", "not its ARN"),
    ],
)
def test_bad_input_is_told_what_is_allowed(arguments, advice, capsys):
    assert main(["manifest", f"--image={IMAGE}", *shlex.split(arguments)]) == 1
    output = capsys.readouterr()
    assert output.out == ""
    assert re.search(advice, output.err)


def test_a_password_in_the_loki_url_is_refused_and_not_shown(capsys):
    assert main(["manifest", "rayjob", f"--image={IMAGE}", "--loki-url=https://me:hunter2@loki"]) == 1
    assert "hunter2" not in capsys.readouterr().err


@quick
@given(
    host=st.sampled_from(["", "localhost:5000/", "Registry.example.com/", "[::1]:5000/"]),
    path=st.lists(st.from_regex(r"[a-z0-9]{1,5}([._-][a-z0-9]{1,5})?", fullmatch=True), min_size=1, max_size=4),
    tag=st.from_regex(r"(:[A-Za-z0-9_][A-Za-z0-9_.-]{0,9})?", fullmatch=True),
    digest=st.sampled_from(["", "@sha256:" + "0f" * 32]),
)
def test_every_form_of_image_reference_is_kept(host, path, tag, digest):
    reference = host + "/".join(path) + tag + digest
    assert pods(f"--image={reference}")[0]["containers"][0]["image"] == reference


@quick
@given(st.text() | st.text("ahtp:/.[]@1Gi-"))
@pytest.mark.parametrize("parse", [values.image, values.name, values.memory, values.volume, values.loki_url])
def test_any_text_is_accepted_or_refused_with_advice(parse, text):
    try:
        assert parse(text)
    except UserError as error:
        assert " Use " in str(error)
