"""What a manifest takes from the project: [tool.rayflake.manifest], and the last push."""

import json
import re

import pytest
import yaml

from rayflake.deploy.last_push import record_push
from rayflake.jobs.manifests.options import GROUP_KEYS, KINDS, MANIFEST_KEYS, OPTIONS, SLURM_KEYS, Form
from rayflake.model.manifest_keys import MANIFEST, PAIRS, SLURM, TEXTS
from rayflake.model.project import load_project, project_from
from rayflake.plan.planner import make_plan
from rayflake_core.errors import UserError
from support.documented import (
    PROJECT_PAGES,
    SHARED_CLUSTER_PAGE,
    blocks,
    manifest_arguments,
    shared_cluster_project,
)
from support.manifests import manifest_object, manifest_text, refusal
from support.projects import small_project, write_files


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The command runs in a subfolder that has a requirements file of its own."""
    write_files(tmp_path, {"jobs/a/requirements.txt": "", ".rayflake/.gitignore": "*"})
    monkeypatch.chdir(tmp_path / "jobs/a")
    return tmp_path


@pytest.fixture
def table(project):
    return lambda text: (project / "pyproject.toml").write_text(f"[tool.rayflake.manifest]\n{text}\n")


def test_a_key_means_what_its_flag_does(table):
    flags = (
        "--namespace=a",
        "--workers=3",
        "--spot",
        "--env=A=b,c=d",
        "--labels=a.b/c=d",
        "--volume=a:/a:ro",
        "--user=7",
    )
    wanted = manifest_object("rayjob", *flags)
    table('namespace="a"\nworkers=3\nspot=true\nenv.A="b,c=d"\nlabels."a.b/c"="d"\nvolume=["a:/a:ro"]\nuser="7"')
    assert manifest_object("rayjob") == wanted


def test_flags_win(table):
    flags = "--workers=1", "--env=B=flag", "--volume=c:/b", "--pull-secret=b"
    wanted = manifest_object("rayjob", "--env=A=1", "--volume=a:/a", "--pull-secret=a", *flags)
    table(
        'workers=3\nspot=true\nqueue="a"\npriority-class="a"\nimage="other"\nenv={A="1", B="table"}\n'
        'volume=["a:/a", "b:/b"]\npull-secret=["a"]'
    )
    assert manifest_object("rayjob", *flags, "--no-spot", "--queue=") == wanted


@pytest.mark.parametrize("kind", ["raycluster", "prepull", "ray-up"])
def test_keys_for_other_kinds_are_ignored(project, table, kind):
    wanted = manifest_object(kind)
    (project / "job.yaml").write_text("kind: RayJob\nspec: {backoffLimit: 1}")
    table(
        'deadline="soon"\nruntime-env="gone.yaml"\npatch=["job.yaml"]' + ('\nregion="us-east-1"' * (kind != "ray-up"))
    )
    assert manifest_object(kind) == wanted


def test_the_tables_paths_start_at_the_project_and_its_patches_name_their_kind(project, table):
    write_files(project, {"job.yaml": "kind: RayJob\nspec: {backoffLimit: 1}", "env.yaml": "pip: [six]"})
    table('runtime-env="env.yaml"\npatch=["job.yaml"]')
    spec = manifest_object("rayjob")["spec"]
    assert (spec["backoffLimit"], yaml.safe_load(spec["runtimeEnvYAML"])) == (1, {"pip": ["six"]})
    table('patch=["env.yaml"]')
    assert "`kind: RayJob`" in refusal("prepull", "--image=a")


def test_a_further_group_inherits_only_the_tolerations(table):
    table(
        'instance-type="p5.48xlarge"\nscratch="1Ti"\nnode-selectors.a="b"\ntoleration=["all"]\n'
        'worker-groups.loaders={instance-type="m7i.8xlarge", workers=0, max-workers=9, toleration=["own"]}'
    )
    spec = manifest_object("raycluster")["spec"]
    gpus, loaders = spec["workerGroupSpecs"]
    assert (loaders["minReplicas"], loaders["maxReplicas"], spec["enableInTreeAutoscaling"]) == (0, 9, True)
    assert (loaders["labels"], loaders["rayStartParams"]["num-gpus"]) == ({"ray.io/node-group": "loaders"}, "0")
    pod = loaders["template"]["spec"]
    assert pod["containers"][0]["resources"]["requests"] == {"cpu": 31, "memory": "106Gi"}
    assert [each["key"] for each in pod["tolerations"]] == ["all", "own"]
    assert not {"a", "affinity", "initContainers"} & {*pod, *pod["nodeSelector"]}

    [zone] = gpus["template"]["spec"]["affinity"]["podAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert zone["labelSelector"]["matchExpressions"] == [
        {"key": "ray.io/group", "operator": "In", "values": ["workers"]}
    ]
    assert list(manifest_object("ray-up")["available_node_types"]) == ["head", "workers"]


def test_the_default_job_and_the_warnings_know_every_group(table, capsys):
    table('worker-groups.gpus={instance-type="g5.12xlarge", gpus=2}')
    assert "--require gpu" not in manifest_object("rayjob", "--workers=1")["spec"]["entrypoint"]
    said = capsys.readouterr().err
    assert "has no deadline" in said and "In worker-groups.gpus: 2 of a g5.12xlarge's GPUs" in said
    assert "Set efa = 1 to give each a device, or efa = 0 to" in said


@pytest.mark.parametrize(("kind", "other_pod_sets"), [("rayjob", 2), ("raycluster", 1)])
def test_kueue_limits_the_groups_by_its_release(table, capsys, kind, other_pod_sets):
    def with_pod_sets(count):
        table("\n".join(f"worker-groups.g{number}={{}}" for number in range(1, count - other_pod_sets)))
        return kind, "--image=a", "--queue=a"

    for count, release in ((8, []), (9, ["0.18"]), (10, ["0.18"]), (11, ["0.19"]), (18, ["0.19"])):
        assert manifest_text(*with_pod_sets(count)).count("groupName") == count - other_pod_sets
        assert re.findall(r"Kueue (\S+) or later", capsys.readouterr().err) == release
    assert f"at most {18 - other_pod_sets} groups" in refusal(*with_pod_sets(19))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('namspace="a"', "Did you mean `namespace`?"),
        ("max_workers=3", "Did you mean `max-workers`?"),
        ('tolerations=["a"]', "Did you mean `toleration`?"),
        (
            "worker-groups.a.cpu=1",
            "[tool.rayflake.manifest.worker-groups.a] has no setting `cpu`. Did you mean `cpus`?",
        ),
        ("[tool.rayflake.manifests]", "Did you mean `manifest`?"),
        ('workers="2"', "a whole number"),
        ("workers=true", "a whole number"),
        ('volume="a:/a"', "a list"),
        ("env.A=1", "every value in quotes"),
        ('labels.a.b="c"', "every key that has a dot"),
        ('memory="8G"', "memory '8G' is not valid"),
        ('patch=["\\u0000"]', "NUL"),
        ('instance-type="g5.xlarge"\ngpus=2', "sets `gpus`"),
        ('worker-groups.a={instance-type="g5.xlarge", gpus=2}', "worker-groups.a]: gpus 2 is more than"),
        ("worker-groups.head={}", "`head` is taken"),
        ("worker-groups.CPU_pool={}", "lower-case letters"),
        ("[[tool.rayflake.manifest.worker-groups]]", "worker-groups.NAME]"),
        ("worker-groups.cpus=1", "must be a table"),
        ("workers=", "Mend that line"),
    ],
)
def test_a_bad_table_is_named_with_its_fix(project, table, text, advice):
    table(text)
    said = refusal("rayjob", "--image=a", "--user=ray")
    assert str(project / "pyproject.toml") in said and advice in said


def test_a_table_is_read_as_windows_saves_it_or_refused(project):
    text = '\r\n[tool.rayflake.manifest]\r\n\r\nname = "saved"\r\n'
    (project / "pyproject.toml").write_bytes(text.encode("utf-8-sig"))
    assert manifest_object("ray-up")["cluster_name"] == "saved"
    (project / "pyproject.toml").write_bytes(text.encode("utf-16"))
    assert "Save it as UTF-8" in refusal("ray-up", "--image=a")


def test_the_settings_have_every_option():
    types = {Form.TEXT: str, Form.COUNT: int, Form.SWITCH: bool, Form.TEXTS: TEXTS, Form.PAIRS: PAIRS}
    forms = {key: types[option.form] for key, option in OPTIONS.items()}
    groups = {"worker-groups": {str: {key: forms[key] for key in GROUP_KEYS}}}
    assert {key: forms[key] for key in MANIFEST_KEYS} | groups == MANIFEST
    assert {key: forms[key] for key in SLURM_KEYS} == SLURM


def test_a_build_checks_the_keys_and_plans_as_if_there_were_none(tmp_path):
    plain = make_plan(load_project(small_project(tmp_path / "plain")))
    assert make_plan(load_project(small_project(tmp_path / "with", *blocks(SHARED_CLUSTER_PAGE, "toml")))) == plain
    with pytest.raises(UserError, match="Did you mean `namespace`"):
        load_project(small_project(tmp_path / "misspelt", 'manifest.namspace = "a"'))


@pytest.mark.parametrize("arguments", [*manifest_arguments(PROJECT_PAGES), *([kind] for kind in KINDS)], ids=str)
def test_the_docs_project_serves_every_kind(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(shared_cluster_project(tmp_path))
    text = manifest_text(*arguments)
    assert "with the project's [tool.rayflake.manifest]" in text
    assert ("imagePullPolicy: Always" in text) == (arguments[0] in ("rayjob", "raycluster"))


def pushed(project, kind, digit):
    reference = f"registry.example.com/trainer@sha256:{digit * 64}"
    record_push(project_from(project, {}), kind, reference)
    return reference


def test_each_platform_takes_its_own_last_push(project, capsys):
    pushed(project, "eks", "1")
    pushed(project, "eks-efa", "2")
    eks, ec2 = pushed(project, "eks", "3"), pushed(project, "ec2", "4")
    for kind, image, reference in (("rayjob", "eks", eks), ("prepull", "eks", eks), ("ray-up", "ec2", ec2)):
        text = manifest_text(kind)
        first = capsys.readouterr().err.splitlines()[0]
        assert f"the {image} image" in first and first.endswith(reference)
        assert text == manifest_text(kind, "--image", reference)
        assert "taking" not in capsys.readouterr().err


def test_a_push_of_the_wrong_kind_is_named(project, capsys):
    reference = pushed(project, "ec2", "1")
    assert reference in manifest_text("raycluster")
    assert "is meant for the eks image" in capsys.readouterr().err


def test_a_project_does_not_take_the_push_of_one_around_it(project):
    pushed(project, "eks", "1")
    (project / "jobs/pyproject.toml").touch()
    assert f"no image was pushed from {project / 'jobs'}. Pass --image" in refusal("rayjob")


@pytest.mark.parametrize(
    "record",
    [None, {"version": 2, "pushes": []}, {"version": 1, "pushes": [{"kind": "eks", "reference": "a b", "time": ""}]}],
)
def test_a_damaged_record_is_named_and_the_next_push_mends_it(project, record):
    (project / ".rayflake/pushed.json").write_text(json.dumps(record) if record else "{")
    assert "pushed.json cannot be read" in refusal("rayjob")
    assert pushed(project, "eks", "1") in manifest_text("rayjob")
