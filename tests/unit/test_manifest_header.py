import json
import shlex
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from support.manifests import manifest_text, refusal
from support.process import run


def pasted(text, before=""):
    """The arguments that bash gives rayflake for the header's command."""
    show = shlex.join([sys.executable, "-SI", "-c", "import json, sys; print(json.dumps(sys.argv[2:]))"])
    command = text.splitlines()[1].removeprefix("#")
    return run("bash", "-c", f'rayflake() {{ {show} "$@"; }}; {before}\n{command}', check=False)


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.text("\n\r\x85\u2028\x1b'\"\\$!`#: a-"))
def test_the_header_is_a_comment_that_writes_the_same_file_again(text):
    options = f"--entrypoint=-{text}", f"--env=A={text}", "--env=B=2", "--no-spot", "--json-logs", "--workers=3"
    written = manifest_text("rayjob", "--image=a", "--queue=", *options)
    assert yaml.safe_load(written) == yaml.safe_load(written[written.index("\napiVersion: ") :])
    assert manifest_text(*json.loads(pasted(written).stdout)) == written


@pytest.mark.parametrize(
    "variable",
    ["HF_TOKEN=hunter2", "wandb_api_key=hunter2", "DB=postgres://me:hunter2@db/a", "A=hf_hunter2" + "x" * 30],
)
def test_a_secret_is_named_and_left_to_the_shell(variable, capsys):
    written = manifest_text("raycluster", "--image=a", f"--env={variable}")
    said = capsys.readouterr().err
    assert "--env-from-secret" in said
    assert "hunter2" not in said + written.partition("\napiVersion")[0]
    assert manifest_text(*json.loads(pasted(written, variable).stdout)) == written
    assert pasted(written, f"unset {variable.partition('=')[0]}").returncode != 0


@pytest.mark.parametrize(
    "variable",
    [
        "TOKENIZERS_PARALLELISM=false",
        "MAX_TOKENS=5",
        "MONKEY=1",
        "HF_TOKEN=",
        "GOOGLE_APPLICATION_CREDENTIALS=/a/b.json",
    ],
)
def test_other_variables_are_recorded_quietly(variable, capsys):
    assert f"--env {variable}\n" in manifest_text("raycluster", "--image=a", f"--env={variable}")
    assert capsys.readouterr().err == ""


def test_a_mistyped_variable_is_not_shown():
    assert "hunter2" not in refusal("rayjob", "--image=a", "--env=HF_TOKEN:hunter2")
