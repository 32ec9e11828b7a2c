"""Tokens of the right shape that open nothing. They are made at test time, so that no committed file holds one."""

import random
from string import ascii_letters, ascii_uppercase, digits

_BASE32 = ascii_uppercase + "234567"
_BASE62 = ascii_letters + digits
# For each kind: text that is taken as it is, or an alphabet and a length.
_SHAPES = {
    "hugging-face": ["hf_", (ascii_letters, 34)],
    "github": ["ghp_", (_BASE62, 36)],
    "github-fine-grained": ["github_pat_", (_BASE62, 22), "_", (_BASE62, 59)],
    "aws-id": ["AKIA", ("234567", 1), (_BASE32, 15)],
    "aws-temporary-id": ["ASIA", ("234567", 1), (_BASE32, 15)],
    "wandb": ["wandb_v1_", (_BASE62, 27), "_", (_BASE62, 49)],
    "openai": ["sk-proj-", (_BASE62 + "_-", 74), "T3Blbk" + "FJ", (_BASE62 + "_-", 74)],
    "openai-like": ["sk-", (_BASE62, 48)],
    "anthropic": ["sk-ant-api03-", (_BASE62 + "_-", 93), "AA"],
    "gitlab": ["glpat-", (_BASE62 + "_-", 20)],
    "password": [(digits, 1), (_BASE62, 23)],
    # Only the rule set knows these.
    "groq": ["gsk_", (_BASE62, 52)],
    "databricks": ["dapi", (digits + "abcdef", 32)],
    "replicate": ["r8_", (_BASE62, 37)],
    "slack": ["xoxb-", (digits, 12), "-", (digits, 12), "-", (_BASE62, 24)],
    "stripe": ["sk_live_", (_BASE62, 24)],
    "docker-hub": ["dckr_pat_", (_BASE62 + "_-", 27)],
    # These two count only beside their names.
    "aws-secret": [(_BASE62 + "/+", 40)],
    "wandb-hex": [(digits + "abcdef", 40)],
}


def made_up_token(kind, seed=0):
    chance = random.Random(f"{kind} {seed}")
    return "".join(
        part if isinstance(part, str) else "".join(chance.choices(part[0], k=part[1])) for part in _SHAPES[kind]
    )
