"""Images as registries and OCI layouts hold them: references, reading and copying."""
