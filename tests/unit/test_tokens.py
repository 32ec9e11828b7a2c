import base64
import hashlib
import random
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake_core.secrets.rule import secret_in, secret_in_variable
from support.made_up_tokens import made_up_token

AWS, WANDB = "an AWS access key", "a Weights & Biases key"
SELF_NAMED = {
    "hugging-face": "a Hugging Face token",
    "github": "a GitHub token",
    "github-fine-grained": "a GitHub token",
    "aws-id": AWS,
    "aws-temporary-id": AWS,
    "wandb": WANDB,
    "gitlab": "a GitLab token",
    "openai": "an API key",
    "openai-like": "an API key",
}
NAMED = [
    ("WANDB_API_KEY", "wandb-hex", WANDB),
    ("wandb_key", "wandb-hex", WANDB),
    ("AWS_SECRET_ACCESS_KEY", "aws-secret", AWS),
    ("aws_secret_key", "aws-secret", AWS),
    ("SecretAccessKey", "aws-secret", AWS),
]
ASSIGNMENTS = [
    "%s=%s",
    '%s = "%s"',
    '%s: str = "%s"',
    "%s: %s",
    '{"%s": "%s"}',
    "os.environ['%s'] = '%s'",
    'os.environ.get("%s", "%s")',
    r'"os.environ[\"%s\"] = \"%s\"\n",',
    "ENV %s %s",
    "${%s:-%s}",
    "- name: %s\n  value: %s",
]
quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)
seeds = st.integers(0, 2**32)


def token_in(content):
    return (secret := secret_in(content)) and secret.kind


@quick
@given(
    st.sampled_from(sorted(SELF_NAMED)),
    seeds,
    st.sampled_from(["\n%s\n", '"%s"', "=%s ", "${TOKEN:-%s}", r"\n%s\n", "://me:%s@host", "%%3D%s&", "\0%s\0"]),
    st.binary(),
    st.binary(),
)
def test_a_token_that_names_its_service_is_found_anywhere(kind, seed, place, before, after):
    token = made_up_token(kind, seed)
    assert token_in(b"#" + before + (place % token).encode() + after) == SELF_NAMED[kind]
    assert secret_in_variable("ANY", token) == SELF_NAMED[kind]


@quick
@given(st.sampled_from(NAMED), seeds, st.sampled_from(ASSIGNMENTS))
def test_a_key_that_looks_like_a_hash_is_found_only_beside_its_name(named, seed, assignment):
    name, kind, words = named
    key = made_up_token(kind, seed)
    assert token_in((assignment % (name, key)).encode()) == secret_in_variable(name, key) == words
    for other in ("rev", "GIT_COMMIT"):
        assert token_in((assignment % (other, key)).encode()) is None


@pytest.mark.parametrize(
    "login",
    [
        'wandb.login(key="%s")',
        "wandb.login(\n    relogin=True,\n    key='%s',\n)",
        'wandb.login(host="https://wandb.example.com", key="local-%s")',
        "wandb login --relogin %s",
        "machine api.wandb.ai\n  login user\n  password %s\n",
    ],
)
def test_a_login_to_weights_and_biases_is_found(login):
    assert token_in((login % made_up_token("wandb-hex")).encode()) == WANDB


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read(encoding):
    assert token_in(made_up_token("github").encode(encoding)) == "a GitHub token"


@quick
@given(st.integers(-80, 10))
def test_a_key_is_found_wherever_it_lies_in_a_big_file(shift):
    line = f"AWS_SECRET_KEY={made_up_token('aws-secret')}\n".encode()
    assert token_in(b"\n" * (2**20 + shift) + line) == AWS


@pytest.mark.parametrize(
    "text",
    [
        "hf_" + "x" * 34,
        "hf_" + "YourTokenGoesHere".ljust(34, "Q"),
        "ghp_" + "0123456789abcdefghijklmnopqrstuvwxyz",
        "AKIA" + "IOSFODNN7EXAMPLE",
        "aws_secret_access_key = " + "wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
        "WANDB_API_KEY=" + "a" * 40,
        "WANDB_API_KEY=${WANDB_API_KEY}",
        "AKIA" + "GLVEHRTSDFNMPQWY",
        "ASIA" + "PACIFICSOUTHEAST",
        "hf_hub_download_with_a_rather_longname",
    ],
)
def test_a_placeholder_or_a_word_is_no_token(text):
    assert token_in(text.encode()) is None


def test_a_placeholder_does_not_hide_a_token_after_it():
    assert token_in(f"hf_{'x' * 34} {made_up_token('hugging-face')}".encode()) == "a Hugging Face token"


@quick
@given(st.binary())
def test_a_hash_is_no_token(data):
    commit, digest = hashlib.sha1(data).hexdigest(), hashlib.sha256(data)
    lock = (
        f'wandb @ git+https://example.com/wandb@{commit}\nwandb = "{commit}"\n'
        f"wandb_key.py,sha256={base64.urlsafe_b64encode(digest.digest()).decode()}\nwandb_key: {digest.hexdigest()}"
    )
    assert token_in(lock.encode()) is None


def test_our_own_locks_and_source_hold_none():
    root = Path(__file__).parents[2]
    files = [*root.glob("*.lock"), *root.glob("python/**/*.py"), *root.glob("docs/**/*.md"), Path(__file__)]
    assert len(files) > 100
    assert [file for file in files if token_in(file.read_bytes())] == []


@quick
@given(st.text(st.characters()), st.text(st.characters(), max_size=15))
def test_any_text_can_be_asked_about(name, value):
    assert secret_in_variable(name + "\udcff", value) is None


def test_big_and_awkward_files_are_quick_and_hold_none():
    noise = random.Random(0).randbytes(8 << 20)
    awkward = b"wandb.login(" * 20_000 + b"secret_key" + b" " * 2**20 + b"hf_" * 2**18 + b"AKIA" * 2**18
    content = noise + base64.b64encode(noise) + base64.urlsafe_b64encode(noise) + awkward
    start = time.process_time()
    assert token_in(content) is None
    assert time.process_time() - start < 5
