# shellcheck shell=bash
exec python -Bm rayflake.plan.for_nix
