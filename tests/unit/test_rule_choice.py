"""Only the rules that may match a text are compiled, and they find what Kingfisher's whole rule set does."""

import base64
import random
import re
import string
import subprocess
import sys
from functools import cache
from re import _parser

import pytest

from rayflake_core.secrets import scanners
from rayflake_core.secrets.catalog import _bundle_in, catalog, rules_in
from rayflake_core.secrets.patterns import may_match
from rayflake_core.secrets.scanners import Sieve, rules_for, scanner_of, whole_scanner
from support.made_up_tokens import made_up_token

SIGNS = string.ascii_letters + string.digits + string.punctuation + " \n"
CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s", "NOT_SPACE": r"\S"}


@cache
def signs_of(members):
    def has(sign, kind, value):
        if kind == "CATEGORY":
            return re.match(CATEGORIES[str(value).removeprefix("CATEGORY_")], sign)
        return value[0] <= ord(sign) <= value[1] if kind == "RANGE" else ord(sign) == value

    is_negated = str(members[0][0]) == "NEGATE"
    return [s for s in SIGNS if any(has(s, str(kind), value) for kind, value in members) != is_negated] or ["\t"]


def spell(parsed, chance):
    """A text that the pattern is likely to match."""
    text = ""
    for kind, value in parsed:
        match str(kind):
            case "LITERAL":
                text += chr(value)
            case "IN":
                text += chance.choice(signs_of(tuple(value)))
            case "ANY" | "NOT_LITERAL":
                text += chance.choice(string.ascii_letters)
            case "BRANCH":
                text += spell(chance.choice(value[1]), chance)
            case "SUBPATTERN":
                text += spell(value[3], chance)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, part = value
                text += "".join(spell(part, chance) for _ in range(chance.randint(least, min(most, least + 12))))
    return text


@cache
def made_up_texts():
    """For each rule, some that are spelt after the pattern that Kingfisher's own API gives."""
    rules, texts = whole_scanner().rules, {}
    for name in (each["id"] for each in rules.metadata()):
        pattern = re.sub(r"\(\?[a-z]+\)|\\z", "", rules.detail(name)["pattern"]).replace("[:alnum:]", "a-z0-9")
        parsed, chance = _parser.parse(pattern), random.Random(name)
        plain = [spell(parsed, chance).encode() for _ in range(4)]
        encoded = [
            encode(plain[0] + end)
            for encode in (base64.b64encode, base64.urlsafe_b64encode)
            for end in (b"", b" ???>>>", " é".encode())
        ]
        framed = [b"\xe9 %b\r\nnext" % each for each in (*plain, plain[0].upper(), plain[0].lower())]
        bare = encoded[0].rstrip(b"=")
        joined = [form % bare for form in (b"%b", b"%bA", b"%b-a", b"a-%b", b"a/%b", b"x=%b===")]
        texts[name] = [*plain, *framed, *encoded, *joined]
    return texts


def found(findings):
    return sorted((each.rule_id, each.secret, each.visible, each.confidence) for each in findings)


def test_the_catalog_has_each_rule_of_the_library_with_its_pattern():
    rules = whole_scanner().rules
    patterns = {each["id"]: rules.detail(each["id"])["pattern"] for each in rules.metadata()}
    assert {name: rule.pattern.decode() for name, rule in catalog().items()} == patterns


def test_no_rule_that_finds_a_made_up_token_is_left_out():
    seen = set()
    for text in (text for texts in made_up_texts().values() for text in texts):
        if names := {each.rule_id for each in whole_scanner().scan(text)}:
            assert names <= rules_for(text), text
            seen |= names
    assert len(seen) > 0.85 * len(catalog())


@pytest.mark.parametrize("step", [20, pytest.param(1, marks=pytest.mark.slow)])
def test_the_chosen_rules_find_the_same_as_all(step):
    texts, count = made_up_texts(), 0
    for name in list(texts)[::step]:
        assert scanner_of(frozenset([name])).rules.detail(name) == whole_scanner().rules.detail(name)
        beside_its_needs = b"\n".join(texts[each][0] for each in [*catalog()[name].needs, name])
        for text in [*texts[name], beside_its_needs]:
            expected = found(whole_scanner().scan(text))
            assert found(Sieve(bool).scan(text)) == expected, text
            count += bool(expected)
    assert count > 5 * len(texts) / step


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        *((pattern, b"ab1") for pattern in (rb"abc?1", rb"(?:long)?ab", rb"(?:long|)ab", rb"long|b1", rb"abc{0,2}1")),
        *((pattern, b"ab1") for pattern in (rb"(?x) a b 1 # note", rb"\x61b1", rb"\x{61}b1", rb"[(|]?ab", rb"\pLb1")),
        *((pattern, b"aB1") for pattern in (rb"a(?i)b1", rb"a[^b](?i)1", rb"(?i)A(?-i:(?i)b)1", rb"a[[:upper:]]1")),
        (rb"\Aab\z", b"other\nab\nother"),
    ],
)
def test_a_pattern_of_a_later_release_is_not_ruled_out_wrongly(pattern, text):
    assert may_match(pattern, text, text.lower())


def test_plain_code_loads_no_rule_and_a_token_few(tmp_path):
    word = made_up_token("password")
    code = f"import os\nkey = os.environ['API_KEY']\nrun = load(path='runs/{word}', token=key)  # {word * 2}\n"
    script = "import sys; from rayflake_core.secrets.rule import secret_in\n"
    script += "print(bool(secret_in(sys.stdin.buffer.read())), 'kingfisher_sdk' in sys.modules)"
    variables = {"PYTHONPATH": ":".join(sys.path), "HOME": str(tmp_path)}

    def run(text):
        return subprocess.check_output([sys.executable, "-c", script], input=text, env=variables, text=True)

    assert run(code) == "False False\n"
    assert run(code := f"{code}Client('{made_up_token('groq')}')") == "True True\n"
    assert len(rules_for(code.encode())) == 1
    # Where the whole rule set would be kept.
    assert not (tmp_path / ".cache/kingfisher").exists()


def test_much_text_and_a_library_of_another_form_get_the_whole_rule_set(monkeypatch, tmp_path):
    token = made_up_token("groq").encode()
    monkeypatch.setattr(scanners, "rules_for", None)
    assert len(Sieve(bool).scan(b"\n" * 2**21 + token)) == 1
    (library := tmp_path / "other.so").write_bytes(b"\x1f\x8b\x08 and no rules")
    monkeypatch.setattr(scanners, "catalog", lambda: rules_in(_bundle_in(library)))
    assert len(Sieve(bool).scan(token)) == 1


@pytest.mark.parametrize("second", [b"pattern: |\n    a", b'pattern: "a"', b"pattern: a\n    b", b"regex: a"])
def test_one_rule_in_another_form_gives_no_catalog(second):
    def bundle(*lines):
        content = b"rules:\n" + b"".join(b"- name: A\n  id: a%d\n  %b\n  x: 1\n" % each for each in enumerate(lines))
        return b"KFRULES\x01" + (1).to_bytes(4, "little") + len(content).to_bytes(8, "little") + b"f" + content

    assert rules_in(bundle(b"pattern: 'it''s'"))["a0"].pattern == b"it's"
    assert rules_in(bundle(b"pattern: a", second)) == {}
