"""A user's variables over an image's, and those from the command line."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayflake.image.stamps import stamps_from
from rayflake_core.errors import UserError
from rayflake_core.layers.environment import laid_over

IMAGE = {"PATH": "/usr/bin", "HOME": "/home/$PATH"}


@pytest.mark.parametrize(
    ("given", "value"),
    [
        ({"PATH": "/a:$PATH"}, "/a:/usr/bin"),
        ({"A": "${HOME}/cache"}, "/home/$PATH/cache"),
        ({"A": "$$HOME $${HOME} $UNSET $$ $(id) $HOMEWARD"}, "$HOME ${HOME} $UNSET $$ $(id) $HOMEWARD"),
        ({"PYTHONPATH": "/a:$PYTHONPATH"}, "/a"),
        ({"PYTHONPATH": "${PYTHONPATH}:/a"}, "/a"),
        ({"FLAGS": "-O2 $FLAGS"}, "-O2 "),
        ({"A": "$Z/bin:$PATH", "Z": "/opt", "PATH": "/b:$PATH"}, "/opt/bin:/b:/usr/bin"),
        ({"A": "a$B", "B": "b$A"}, "ab"),
    ],
)
def test_the_first_variable_is_expanded(given, value):
    assert laid_over(IMAGE, given)[next(iter(given))] == value


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(["$PATH", "${HOME}", "$UNSET", "/", ":", "é", "{", " "])))
def test_doubling_the_sign_of_each_variable_keeps_a_text(pieces):
    typed = "".join(f"${piece}" if piece in ("$PATH", "${HOME}") else piece for piece in pieces)
    assert laid_over(IMAGE, {"A": typed})["A"] == "".join(pieces)


@pytest.mark.parametrize(
    ("labels", "variables", "words"),
    [
        (["commit"], [], "--label takes NAME=VALUE"),
        ([], ["1A=b"], "--env takes NAME=VALUE"),
        ([], ["A=\udce9"], "in UTF-8"),
        ([], ["INDEX=https://me:sesame@example.com/"], "--env INDEX holds a password"),
    ],
)
def test_a_bad_stamp_is_refused(labels, variables, words):
    with pytest.raises(UserError, match=words):
        stamps_from(labels, variables)
