"""Which script a job's command runs."""

import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.jobs.command.script import first_words, script_of


@pytest.mark.parametrize(
    ("line", "script"),
    [
        ("python a.py --out b.py", "a.py"),
        ("SEED=1 /usr/bin/python3.13 -uI './my tools/../a.py' | tee log", "a.py"),
        ("uv run --extra=gpu python /workspace/tools/a.py", "tools/a.py"),
        ("bash -ex run.sh; true", "run.sh"),
        ("./run.sh", "run.sh"),
        ("torchrun --nproc-per-node=2 a.py", "a.py"),
        ("run.sh", None),
        ("uv run --directory=tools a.py", None),
        ("python -m tool a.py", None),
        ("python -c pass a.py", None),
        ("python /data/a.py", None),
        ("python $FOLDER/a.py", None),
        ("python tools/*.py", None),
        ("touch a.py && python a.py", None),
        ("uv run https://example.com/a.py", None),
        ("python 'a.py", None),
    ],
)
def test_only_a_script_that_must_be_in_the_code_is_named(line, script):
    assert script_of(first_words(line), "") == script


@settings(derandomize=True)
@given(st.text(), st.text("ab '\"\\é", min_size=1))
def test_a_quoted_name_is_found_whatever_follows(rest, name):
    script_of(first_words(rest), "")
    assert script_of(first_words(f"python {shlex.quote(f'{name}.py')} && {shlex.quote(rest)}"), "in") == f"in/{name}.py"
