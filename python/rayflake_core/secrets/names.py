"""Secrets of no known shape, which only the name beside them gives away."""

import re
from collections.abc import Iterator

from rayflake_core.secrets.placeholders import is_placeholder
from rayflake_core.secrets.randomness import looks_random, random_runs

# By its last word: TOKENIZERS_PARALLELISM, MAX_TOKENS and HF_TOKEN_PATH hold none.
_SECRET = r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(?:API|ACCESS|SECRET|PRIVATE)[_-]?KEY)"
# After these, PASS and PWD can only be short for a password.
_HAS_A_LOGIN = "DB|DATABASE|PG|POSTGRES(?:QL)?|MYSQL|MARIADB|MONGO(?:DB)?|REDIS|SMTP|E?MAIL|S?FTP|SSH|PROXY|ADMIN|LOGIN"
_SECRET_NAME = re.compile(f"(?:{_SECRET}|(?:^|_)(?:{_HAS_A_LOGIN})_?(?:PASS|PWD))$", re.I)
# CACHE_KEY and FIRST_PASS end so too, so the value must also look random.
_DOUBTFUL_NAME = re.compile(r"(?:^|_)(?:KEY|PASS|PWD|PAT)$", re.I)
_OF_A_TOKENIZER = re.compile(r"(?:^|[_.-])(?:PAD|[BE]OS|UNK|SEP|CLS|MASK|STOP|START|END)_TOKEN$", re.I)
_COUNT_OF_TOKENS = re.compile(r"(?:^|_)(?:MAX|MIN|NUM|PER)_(?:[A-Z]+_)?TOKEN=[0-9][0-9_.e-]{0,11}\Z", re.I)
_RANDOM = re.compile(r"(?=[A-Za-z+/]{0,15}[0-9])[A-Za-z0-9+/]{16}")
# A switch, a small number or a file.
_HARMLESS = re.compile(
    r"(?i:true|false|yes|no|on|off)|[0-9]{1,5}|(?:~|\.|/[\w.-]+)(?:/[\w.-]+)*/[\w.-]{1,23}|[\w./~-]+\.json"
)

# Before a space, only these flags are sure to take a value: `adduser --disabled-password ray` has none.
_PASSWORD = "PASS(?:WORD|WD|PHRASE)"
_TAKES_A_PASSWORD = re.compile(
    f"--(?:(?:{_HAS_A_LOGIN}|USER|HTTP|INDEX|REGISTRY)[_-])?{_PASSWORD} |.*{_PASSWORD}=", re.I
)
_ARGUMENT = re.compile(
    rf"""(?<![^\s"'])([\w.+-]*?{_SECRET})(?:(=)| +(?!-))(?=(?:"([^"$`]*)"|'([^']*)'|([^\s"'$`;&|<>()\\]+)))""", re.I
)

_ASSIGNED = re.compile(rb"""%b[\\"'\]]{0,3} ?(?:: str )?[=:] ?(?P<quote>\\?["'])?\Z""" % _SECRET.encode(), re.I)
_NAME_LENGTH = 32
# A name in code or a model's has short words, with signs between them.
_LONG_WORD = re.compile(rb"(?=[A-Za-z]*[0-9])[A-Za-z0-9]{16,}")


def is_secret_by_name(name: str, value: str) -> bool:
    """For a variable, whose value counts however plain it is."""
    if _HARMLESS.fullmatch(value) or _OF_A_TOKENIZER.search(name) or is_placeholder(value.encode(errors="replace")):
        return False
    if _COUNT_OF_TOKENS.search(f"{name}={value}"):
        return False
    return bool(_SECRET_NAME.search(name) or (_DOUBTFUL_NAME.search(name) and _RANDOM.search(value)))


def arguments_named_like_secrets(command: str) -> Iterator[tuple[str, str]]:
    """Flags and Hydra's overrides, as variables. All but passwords come with no name, so that they must look random:
    `--secret` and `--token` often name one."""
    for name, sign, *quoted in _ARGUMENT.findall(command):
        value = "".join(quoted)
        if _TAKES_A_PASSWORD.fullmatch(name + (sign or " ")):
            yield name, value
        elif name.startswith("--"):
            yield "", f"{name}={value}"


def assigned_secrets_in(content: bytes) -> Iterator[tuple[str, bytes]]:
    """For a file, where `password: hunter2` may be code or prose. So only a value that looks random counts."""
    for start, end in random_runs(content):
        if name := _ASSIGNED.search(content, max(0, start - _NAME_LENGTH), start):
            value, is_whole = content[start:end], name["quote"] or not content[end : end + 1].strip(b" \r\n=")
            is_sample_or_path = content.startswith(b"..", end) or value.startswith(b"/")
            if is_whole and not is_sample_or_path and any(map(looks_random, _LONG_WORD.findall(value))):
                yield "a secret, to judge by its name", value
