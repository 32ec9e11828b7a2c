"""A manifest is committed, logged and readable in the cluster, so no secret may get into one."""

import json

import pytest

from support.made_up_tokens import made_up_token
from support.manifests import manifest_text, refusal

TOKEN = made_up_token("hugging-face")
SECRETS = [
    ("A", TOKEN),
    ("A", made_up_token("github")),
    ("AWS_ACCESS_KEY_ID", made_up_token("aws-id")),
    ("AWS_SECRET_ACCESS_KEY", made_up_token("aws-secret")),
    ("wandb_api_key", made_up_token("wandb-hex")),
    ("COMET_KEY", made_up_token("wandb-hex")),
    ("RAY_AUTH_TOKEN", "hunter2"),
    ("DB_PASSWORD", "hunter2"),
    ("DB", "postgres://me:hunter2@db/a"),
]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").touch()


@pytest.fixture
def file_of(tmp_path):
    def write(content):
        (tmp_path / "mine.yaml").write_text(json.dumps(content))
        return "mine.yaml"

    return write


def assert_kept_out(said, secret, *named):
    assert secret not in said and "hunter2" not in said
    assert [word for word in (*named, "--env-from-secret") if word not in said] == []


@pytest.mark.parametrize("kind", ["rayjob", "raycluster", "workbench", "ray-up"])
@pytest.mark.parametrize(("name", "secret"), SECRETS, ids=[name for name, _ in SECRETS])
def test_a_flag_or_the_table_is_refused(kind, name, secret, tmp_path):
    assert_kept_out(refusal(kind, "--image=a", f"--env={name}={secret}"), secret, f"--env {name}")
    (tmp_path / "pyproject.toml").write_text(f'[tool.rayflake.manifest]\nenv.{name} = "{secret}"')
    assert_kept_out(refusal(kind, "--image=a"), secret, "pyproject.toml", f"env {name}")


@pytest.mark.parametrize(("name", "secret"), SECRETS, ids=[name for name, _ in SECRETS])
def test_so_is_a_runtime_env_a_patch_and_an_entrypoint(name, secret, file_of):
    job = "rayjob", "--image=a"
    assert_kept_out(refusal(*job, "--runtime-env", file_of({"env_vars": {name: secret}})), secret, "mine.yaml", name)
    container = {"name": "ray-job-submitter", "env": [{"name": name, "value": secret}]}
    patch = {"spec": {"submitterPodTemplate": {"spec": {"containers": [container]}}}}
    assert_kept_out(refusal(*job, "--patch", file_of(patch)), secret, "mine.yaml", name)
    assert_kept_out(refusal(*job, f"--entrypoint={name.upper()}='{secret}' python a.py"), secret, "--entrypoint")


def test_a_token_is_found_in_any_other_place(file_of):
    job = "rayjob", "--image=a"
    assert_kept_out(refusal(*job, f"--entrypoint=python a.py --token {TOKEN}"), TOKEN, "a Hugging Face token")
    assert_kept_out(refusal(*job, f"--labels=a={TOKEN}"), TOKEN, "--labels")
    assert_kept_out(refusal(*job, "--runtime-env", file_of({"pip": ["a @ https://me:hunter2@host/a.whl"]})), TOKEN)
    assert_kept_out(refusal(*job, "--patch", file_of({"metadata": {"annotations": {"a": TOKEN}}})), TOKEN)


@pytest.mark.parametrize(
    "variable",
    [
        "TOKENIZERS_PARALLELISM=false",
        "MAX_TOKENS=5",
        "MONKEY=1",
        "HF_TOKEN=",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN=1",
        "PAD_TOKEN=<pad>",
        "EOS_TOKEN=50256",
        "CACHE_KEY=v1",
        "SORT_KEY=validation_accuracy",
        "GOOGLE_APPLICATION_CREDENTIALS=/a/b.json",
    ],
)
def test_other_variables_are_written_quietly(variable, capsys):
    assert variable in manifest_text("raycluster", "--image=a", f"--env={variable}")
    assert capsys.readouterr().err == ""


def test_a_reference_to_a_secret_is_no_secret(file_of):
    runtime_env = {"env_vars": {"HF_TOKEN": "${OTHER}"}, "pip": ["a @ https://me:${PASSWORD}@host/a.whl"]}
    entrypoint = 'HF_TOKEN="$OTHER" API_KEY=$(cat /key) python a.py --pad_token=eos'
    container = {"name": "ray-job-submitter", "env": [{"name": "HF_TOKEN", "valueFrom": {"secretKeyRef": {}}}]}
    patch = {"spec": {"submitterPodTemplate": {"spec": {"containers": [container]}}}}
    assert "OTHER" in manifest_text("rayjob", "--image=a", "--runtime-env", file_of(runtime_env))
    assert "OTHER" in manifest_text("rayjob", "--image=a", "--entrypoint", entrypoint)
    assert "secretKeyRef" in manifest_text("rayjob", "--image=a", "--patch", file_of(patch))


def test_a_mistyped_variable_is_not_shown():
    assert "hunter2" not in refusal("rayjob", "--image=a", "--env=HF_TOKEN:hunter2")
