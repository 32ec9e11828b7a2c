"""The variables that tell a job what it was made from. In the image, the commit would move the digest."""

COMMIT, DIGEST = "RAYFLAKE_COMMIT", "RAYFLAKE_DIGEST"


def provenance_variables(commit: str | None, image: str) -> dict[str, str]:
    """Those that are known. `image` is a reference, which may end in a digest."""
    known = {DIGEST: image.partition("@")[2], COMMIT: commit}
    return {name: value for name, value in known.items() if value}
