"""Telling a variable that probably holds a secret, which has no place in a file that is shared."""

import re
from collections.abc import Mapping

# By its last word: TOKENIZERS_PARALLELISM, MAX_TOKENS and HF_TOKEN_PATH hold none.
_NAME = re.compile(r"(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|APIKEY|(?:^|_)(?:KEY|PASS|PAT))$", re.I)
_VALUE = re.compile(r"://[^/\s@:]*:[^/\s@]+@|PRIVATE KEY-----|^(?:hf_|gh[pousr]_|github_pat_|sk-)[\w-]{20,}$")


def looks_secret(name: str, value: str) -> bool:
    # GOOGLE_APPLICATION_CREDENTIALS names a file.
    is_path = re.fullmatch(r"(?:/[\w.-]+){2,}", value) and len(value.rpartition("/")[2]) < 24
    return bool(_VALUE.search(value) or (value and _NAME.search(name) and not is_path))


def secret_warnings(variables: Mapping[str, str], *, in_pods: bool) -> list[str]:
    fix = "Keep it in a Secret, and pass --env-from-secret." if in_pods else "Keep the file private."
    return [
        f"{name} looks like a secret, and its value stands in this file for all who can read it. {fix}"
        for name, value in variables.items()
        if looks_secret(name, value)
    ]
