# The programs that build, copy and test images, pinned by the locks in this folder through plans/tools.json.
{ lib, conda, condaPins, fetch, runPython, stockPlans }:
let
  lock = condaPins stockPlans.tools.native;

  # The CLI's own, so that both write the same bytes, and know the same secrets.
  ofTheCli = name: projects: runPython {
    name = "rayflake-${name}";
    module = "rayflake_builders.wheel.unpack";
    spec.wheels = map
      (project: fetch { kind = "index"; inherit project; inherit ((lib.byName (stockPlans.withGroups [ "main" ]).packages).${project}) file sha256; })
      projects;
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
  apptainer = prefix "apptainer" [ "apptainer" ];
  # Only a slow test asks for it.
  opentofu = prefix "opentofu" [ "opentofu" "terraform-provider-aws" "terraform-provider-google" ];
  linters = prefix "linters" [ "actionlint" "shellcheck" ];

  libraries = ofTheCli "libraries" [ "flatbuffers" "installer" "msgspec" "packaging" "zlib-ng" "zstandard" ];
  kingfisher = ofTheCli "kingfisher" [ "kingfisher-secret-scanner" ];
}
