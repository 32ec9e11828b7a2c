"""How a project's patches are applied, to source packages and to installed wheels alike."""

# The patch's file follows.
PATCH_OPTIONS = ("-p1", "--batch", "--forward", "--no-backup-if-mismatch", "--input")
