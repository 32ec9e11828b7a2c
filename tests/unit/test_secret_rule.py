"""One rule for secrets: what it finds, what it lets through, and that files, settings and manifests agree."""

import base64
import json
import subprocess
import sys
from functools import cache

import pytest

from rayflake.deploy.secret_values import refuse_secret, refuse_secrets_in
from rayflake.model.project import load_project
from rayflake.plan.code.secrets import is_named_like_a_secret, without_address_secrets
from rayflake_core.errors import UserError
from rayflake_core.secrets import cleared, rule_set
from rayflake_core.secrets.cleared import Cleared
from rayflake_core.secrets.randomness import random_runs
from rayflake_core.secrets.rule import secret_in, secret_in_command
from rayflake_core.secrets.scanners import rules_for, scanner_of
from support.made_up_tokens import made_up_token
from support.projects import write_files

OF_THE_RULE_SET = ["groq", "databricks", "replicate", "slack", "stripe", "docker-hub"]
PASSWORD = made_up_token("password")
ANYWHERE = [
    *map(made_up_token, ["openai", "openai-like", "anthropic", "gitlab", "hugging-face", *OF_THE_RULE_SET]),
    *(f"{scheme}://me:{password}@db.test/a" for scheme in ("postgresql", "x+y") for password in (PASSWORD, "hunter2")),
    "redis://:hunter2@cache:6379",
    "https://me@corp.test:hunter2@index.test/simple",
    "jdbc:postgresql://db.test/a?user=me&password=hunter2",
    f"uv pip install --index corp=https://me:{PASSWORD}@index.test/simple six",
    f"git clone https://oauth2:{PASSWORD}@git.test/a.git",
    f"https://{PASSWORD}@git.test/a.git",
    f"https://{PASSWORD}:x-oauth-basic@git.test/a.git",
    "https://me:p%40ss!w$rd@index.test",
]


def load(folder, settings):
    return load_project(
        write_files(folder, {"pyproject.toml": f'[project]\nname = "a"\nversion = "1"\n[tool.rayflake]\n{settings}'})
    )


@pytest.mark.parametrize("text", ANYWHERE, ids=lambda text: text[:10])
def test_a_file_a_setting_and_a_manifest_agree_and_none_shows_the_secret(text, tmp_path):
    kind, line = secret_in(f"rate: 3\n\nservice: {text}\n".encode())
    assert line == 3
    quoted = json.dumps(text)
    for refuse in (
        lambda: load(tmp_path, f"environment.SERVICE = {quoted}"),
        lambda: load(tmp_path, f"labels.service = {quoted}"),
        lambda: load(tmp_path, f'step = [{{ name = "a", run = {quoted} }}]'),
        lambda: refuse_secret("--env", "SERVICE", text),
    ):
        with pytest.raises(UserError, match=f"holds {kind}") as refusal:
            refuse()
        assert text[-12:] not in str(refusal.value)


@pytest.mark.parametrize(
    "setting",
    [
        'environment.DB_PASSWORD = "hunter2"',
        'environment.OPENAI_API_KEY = "sk-hunter2"',
        'source.apex.environment.INDEX_PASSWORD = "hunter2"',
        'command = ["env", "DB_PASSWORD=hunter2", "python"]',
        'step = [{ name = "a", run = "export DB_PASSWORD=hunter2; ./load" }]',
        'variant.b.environment.CLIENT_SECRET = "hunter2"',
    ],
)
def test_a_variables_name_gives_a_plain_password_away(setting, tmp_path):
    with pytest.raises(UserError, match="holds a secret, to judge by its name"):
        load(tmp_path, setting)


@pytest.mark.parametrize(
    ("command", "has_secret"),
    [
        ('DB_PASSWORD="my horse 77" ./load', True),
        ("OPTIONS='A=1 DB_PASSWORD=hunter2' ./load", True),
        *((f"{name}=hunter2 ./load", True) for name in ("DB_PASS", "MYSQL_PWD", "APP_SMTP_PASS", "PGPASS")),
        ("NUM_PASS=two FIRST_PASS=forward LMDB_PASS=second DB_PASS=$OTHER OLD_PWD=runs ./load", False),
        ("MAX_TOKEN=131072 PPO_MAX_NEW_TOKEN=1e6 COST_PER_TOKEN=0.002 ./load", False),
        ("MAX_TOKEN=hunter2 ./load", True),
        ("ADMIN_TOKEN=482913 ./load", True),
        ("HF_TOKEN=`cat /run/token` ./load", False),
        ("(export HF_TOKEN=$1)&&./load", False),
        ("GOOGLE_APPLICATION_CREDENTIALS=$HOME/key.json ./load", False),
        ("GOOGLE_APPLICATION_CREDENTIALS=keys/a.json ./load", False),
        ('grep "HF_TOKEN=" "a file"; echo "HF_TOKEN="; ./load "it"', False),
    ],
)
def test_a_commands_variable_is_read_as_the_shell_reads_it(command, has_secret):
    assert bool(secret_in_command(command)) == has_secret


@pytest.mark.parametrize(
    ("arguments", "has_secret"),
    [
        *((each, True) for each in ("--password hunter2", "--password=hunter2", "--db-password  'my horse 77'")),
        *((each, True) for each in ("--redis_password hunter2", "db.password=hunter2", "++vault.passphrase=hunter2")),
        (f"--api-key {PASSWORD}", True),
        (f"--hub_token '{PASSWORD}' --push", True),
        *((f"--password {value}", False) for value in ("$1", '"$WORD"', "`cat a`", "dummy", "--user me", "< a", "''")),
        *((each, False) for each in ("--disabled-password ray", "--password-stdin host", "--password-file word.txt")),
        *((each, False) for each in ("--password\n./load", "--password; ./load", "ask_password=false")),
        *((each, False) for each in ("--api-key token-abc123", "--secret training", "--pad-token eos")),
        (f"--run {PASSWORD}", False),
    ],
)
def test_an_arguments_name_gives_its_secret_away(arguments, has_secret):
    assert bool(secret_in_command(f"./load {arguments}")) == has_secret


def test_a_password_is_found_in_a_list_of_arguments_and_never_shown(tmp_path):
    arguments = ["./load", "--password", "hunter2"]
    for refuse in (
        lambda: load(tmp_path, f"command = {json.dumps(arguments)}"),
        lambda: refuse_secrets_in("patch.yaml", {"containers": [{"args": arguments}]}),
    ):
        with pytest.raises(UserError, match="holds a secret, to judge by its name") as refusal:
            refuse()
        assert "hunter2" not in str(refusal.value)


def test_variables_that_are_only_named_like_secrets_are_let_through(tmp_path):
    variables = {"OPENAI_API_KEY": "EMPTY", "API_KEY": "dummy", "PAD_TOKEN": "eos", "HF_TOKEN": "${OTHER}"}
    settings = "".join(f'environment.{name} = "{value}"\n' for name, value in variables.items())
    assert load(tmp_path, settings).settings.environment == variables


@pytest.mark.parametrize("line", ["db_password: %s", '"client_secret": "%s",', "API_KEY='%s'", "export MY_TOKEN=%s"])
def test_in_a_file_a_random_value_beside_such_a_name_counts(line):
    assert secret_in((line % PASSWORD).encode() + b"\r\n").kind == "a secret, to judge by its name"


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"https://{login}@host.test/a"
            for login in (
                *("user:password", "user:pass", "guest:guest", "oauth2:YOUR_TOKEN", "me:<token>", "me:****"),
                *("{user}:{password}", "%s:%s", "me:%(password)s", "me:$PASSWORD", "me:${PASSWORD}", "me:$(cat,key)"),
                *("git", "first.last", "x-access-token:${{secrets.A}}"),
            )
        ),
        f"docker://ubuntu:24.04@sha256:{made_up_token('wandb-hex')}",
        "http://host:8080?mail=me@host.test",
        f"https://{made_up_token('wandb-hex')}@o1.ingest.sentry.io/2",
        f"ssh://{PASSWORD}@host.test",
        f'token="{PASSWORD}..."',
        "ssh://git@host.test:22/a.git@v1",
        "git+ssh://git@host.test:a.git@v1",
        "[Our meeting](https://meet.test/1?password=open2all)",
        *(
            f"mysql://host.test/a?password={rest}"
            for rest in ("{word}&b=1", '" + word', "%s", "$WORD", "$(cat a)", "secret).")
        ),
        "token = self.DeepseekV3ForCausalLM2Bv7.next",
        'eos_token: "<|im_end|>"\npassword: hunter2',
        "pip install scikit-learn sk-video-with-a-rather-long-name-2",
        "\x00://\xe9\x01:\x82\x93@a9",
    ],
)
def test_what_manuals_and_code_write_in_a_secrets_place_is_none(text):
    assert secret_in(text.encode("latin-1")) is None


@pytest.mark.parametrize("kind", OF_THE_RULE_SET)
def test_the_rule_set_is_shown_all_but_a_few_in_a_hundred_of_what_it_would_find(kind):
    texts = [f'client = Client("{made_up_token(kind, seed)}")\n'.encode() for seed in range(300)]
    scanner = scanner_of(rules_for(b"".join(texts)))
    known = [text for text in texts if scanner.scan(text)]
    assert len(known) > 250
    assert sum(not any(random_runs(text)) for text in known) <= 3


@pytest.mark.parametrize("name", ["k", "ke", "key"])
def test_a_secret_in_base64_has_its_line(name):
    encoded = base64.b64encode(f"{name}={made_up_token('slack')} ".encode())
    assert secret_in(b"a: 1\nb: %b\nc: 3\n" % encoded).line == 2


def loads_the_rule_set(content, cache_home):
    script = "import sys; from rayflake_core.secrets.rule import secret_in; secret_in(sys.stdin.buffer.read())\n"
    script += "from rayflake_core.secrets.catalog import catalog; print(catalog.cache_info().misses > 0)"
    variables = {"PYTHONPATH": ":".join(sys.path), "XDG_CACHE_HOME": str(cache_home)}
    return subprocess.check_output([sys.executable, "-c", script], input=content.encode(), env=variables) == b"True\n"


def test_an_edit_loads_the_rule_set_only_for_a_new_word_that_looks_random(tmp_path, monkeypatch):
    code = f"from a import DeepseekV3ForCausalLM, AutoModelForImageTextToText\nrev = '{made_up_token('wandb-hex')}'\n"
    assert not loads_the_rule_set(code, tmp_path)
    assert loads_the_rule_set(f"{code}run = '{PASSWORD}'\n", tmp_path / "other")
    monkeypatch.setattr(rule_set, "_cleared", cache(lambda: Cleared("excerpts", cleared.digest_of_rules())))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert secret_in((code := f"{code}run = '{PASSWORD}'\n").encode()) is None
    assert not loads_the_rule_set(f"{code}print('edited')\n", tmp_path)


@pytest.mark.parametrize(
    "name", [".env-prod", ".env_local", ".env~", ".env.local", "prod.env.bak", "site.key~", ".bash_history", ".s3cfg"]
)
def test_a_secrets_file_is_known_under_its_other_names(name, tmp_path):
    assert is_named_like_a_secret(write_files(tmp_path, {f"a/{name}": "A=1"}), f"a/{name}", is_folder=False)


@pytest.mark.parametrize(
    ("line", "stays_out"),
    [("API_KEY=dummy\r\n# where\nMODELS=conf/models.json", False), ("DB_PW=hunter", True), ("A=1\n# B=hunter", True)],
)
def test_a_tasks_variables_go_in_if_no_line_can_be_a_secret(line, stays_out, tmp_path):
    assert (
        is_named_like_a_secret(write_files(tmp_path, {".env.judge": line}), ".env.judge", is_folder=False) == stays_out
    )


def test_a_workflow_that_scans_for_secrets_is_none(tmp_path):
    assert not is_named_like_a_secret(tmp_path, ".github/workflows/secrets.yml", is_folder=False)


def test_a_list_of_dependencies_keeps_all_of_an_address_but_its_secrets():
    text = f'url = "https://me:hunter2@x.test/a.whl?raw=true&token=hunter2&t={made_up_token("github")}&key=${{KEY}}#sha256=1"'
    assert without_address_secrets(text) == (
        'url = "https://x.test/a.whl?raw=true&token=REDACTED&t=REDACTED&key=${KEY}#sha256=1"'
    )
