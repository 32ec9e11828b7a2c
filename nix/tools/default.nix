# The programs that build, copy and test images, pinned by the locks in this folder through plans/tools.json.
{ lib, conda, condaPins, fetch, runPython, stockPlans }:
let
  lock = condaPins stockPlans.tools.native;

  # A pure wheel, which Python imports as it is.
  library = wheelOf stockPlans.tools;
  wheelOf = plan: project:
    let inherit ((lib.byName plan.packages).${project}) file sha256; in
    fetch { kind = "index"; inherit project file sha256; };
  # A compiled one, unpacked.
  ofTheCli = project: runPython {
    name = "rayflake-${project}";
    module = "rayflake_builders.wheel.unpack";
    spec.wheel = wheelOf (stockPlans.withGroups [ "main" ]) project;
  };
in
rec {
  # prefix "linters" [ "shellcheck" ]: a store prefix with those packages.
  prefix = name: names: conda.forStore "rayflake-${name}" (lock.closureOf names);

  patchelf = conda.forUsr "patchelf" (lock.closureOf [ "patchelf" ]);
  libstdcxx = conda.forUsr "libstdcxx" (lock.closureOf [ "libstdcxx" ]);
  # Static, so it needs no prefix.
  go = conda.forUsr "go" (lock.closureOf [ "go-nocgo" ]);
  # For native packages' activation scripts.
  shell = prefix "shell" [ "bash" "coreutils" "grep" "sed" ];
  skopeo = prefix "skopeo" [ "skopeo" "bash" ];
  release = prefix "release-tools" [ "cosign" "grype" "syft" ];
  cluster = prefix "cluster-tools" [ "coredns" "etcd" "kubernetes-client" "kubernetes-node" "kubernetes-server" "minio-server" "prometheus" ];
  # Only a slow test asks for it.
  opentofu = prefix "opentofu" [ "opentofu" "terraform-provider-aws" "terraform-provider-google" ];
  linters = prefix "linters" [ "actionlint" "shellcheck" ];

  installer = library "installer";
  flatbuffers = library "flatbuffers";
  packaging = wheelOf (stockPlans.withGroups [ "main" ]) "packaging";
  # The CLI's own, so that both give one code layer, and know the same secrets.
  zstandard = ofTheCli "zstandard";
  kingfisher = ofTheCli "kingfisher-secret-scanner";
}
