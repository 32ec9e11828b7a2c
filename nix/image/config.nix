# imageConfig project kind environment inventory below: a folder with the image's OCI configuration, the files that
# give its variables to login shells and sshd, its inventory, and the makeup of what is `below` the code: its `layers` and `system` files.
# No date or revision belongs here: it would change the digest.
{ lib, imagePart }:
project: kind: environment: inventory: below:
let
  inherit (project) settings;

  start = {
    eks = { Entrypoint = [ ]; Cmd = [ "/bin/bash" ]; };
    ec2 = { Entrypoint = [ "/usr/bin/tini" "--" "/usr/local/bin/entrypoint" ]; Cmd = [ ]; };
  }.${kind.platform}
  # As in a Dockerfile, a new entrypoint drops the old command.
  // lib.optionalAttrs (settings.entrypoint != null) { Entrypoint = settings.entrypoint; Cmd = [ ]; }
  // lib.optionalAttrs (settings.command != null) { Cmd = settings.command; };

  config = start // {
    # Numbers, since Kubernetes cannot tell from a name that the user is not root.
    User = project.plan.user.ids;
    WorkingDir = "/workspace";
    ExposedPorts = lib.genAttrs [ "6379/tcp" "8080/tcp" "8265/tcp" "10001/tcp" ] (_: { });
    Labels = lib.filterAttrs (_: value: value != "") {
      "org.opencontainers.image.description" = project.plan.project.description;
      "org.opencontainers.image.source" = project.plan.project.repository;
      "org.opencontainers.image.title" = project.name;
      "org.opencontainers.image.version" = project.plan.project.version;
      "rayflake.lock" = project.plan.lock;
      "rayflake.pins" = project.plan.pins;
      "rayflake.version" = (builtins.fromTOML (builtins.readFile ../../pyproject.toml)).project.version;
    } // settings.labels;
  };
in
imagePart project {
  name = "config-${kind.name}";
  module = "rayflake_builders.image.config";
  spec = {
    inherit environment;
    inherit (below) layers system;
    inventory = builtins.toJSON inventory;
    steps = map (lib.only [ "name" "layer" "network" ]) project.plan.steps;
    config = lib.plainJson config;
  };
}
