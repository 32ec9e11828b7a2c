import json
import shlex
import sys

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from support.manifests import manifest_text
from support.process import run


def pasted(text):
    """The arguments that bash gives rayflake for the header's command."""
    show = shlex.join([sys.executable, "-SI", "-c", "import json, sys; print(json.dumps(sys.argv[2:]))"])
    command = text.splitlines()[1].removeprefix("#")
    return run("bash", "-c", f'rayflake() {{ {show} "$@"; }}\n{command}', check=False)


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.text("\n\r\x85\u2028\x1b'\"\\$!`#: a-"))
def test_the_header_is_a_comment_that_writes_the_same_file_again(text):
    options = f"--entrypoint=-{text}", f"--env=A={text}", "--env=B=2", "--no-spot", "--json-logs", "--workers=3"
    written = manifest_text("rayjob", "--image=a", "--queue=", *options)
    assert yaml.safe_load(written) == yaml.safe_load(written[written.index("\napiVersion: ") :])
    assert manifest_text(*json.loads(pasted(written).stdout)) == written
