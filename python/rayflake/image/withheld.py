"""Keeping the token in a download's query from Nix, which would write it into a derivation that all can read."""

from typing import Any

from rayflake_core.secrets.addresses import without_query_secrets

_ADDRESSES = ("url", "index")


class Withheld:
    def __init__(self) -> None:
        self._addresses: dict[str, str] = {}

    def _stand_in_for(self, address: str) -> str:
        stand_in = without_query_secrets(address)
        # Two addresses may differ in the withheld part alone.
        while stand_in != address and self._addresses.setdefault(stand_in, address) != address:
            stand_in += "#"
        return stand_in

    def taken_from(self, plan: Any) -> Any:
        """For a plan as tables and lists."""
        if isinstance(plan, list | tuple):
            return list(map(self.taken_from, plan))
        if not isinstance(plan, dict):
            return plan
        return {
            key: self._stand_in_for(value) if key in _ADDRESSES and isinstance(value, str) else self.taken_from(value)
            for key, value in plan.items()
        }

    def given_back_to(self, artifact: dict[str, Any]) -> dict[str, Any]:
        return artifact | {
            key: self._addresses[artifact[key]] for key in _ADDRESSES if artifact.get(key) in self._addresses
        }
