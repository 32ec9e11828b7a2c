# rootfs project kind: the files that make the packages an ordinary system, as a table for writeFiles.
# rootfs/common is in every image, and rootfs/PLATFORM in that platform's.
{ lib }:
project: kind:
with builtins;
let
  # Modes come from the content, since a wheel or a zip file may lose them.
  filesOf = folder: if !pathExists folder then { } else lib.genAttrs (lib.filesUnder folder) (file: rec {
    text = readFile (folder + "/${file}");
    mode = if lib.hasPrefix "#!" text then "755" else "644";
  });

  folders = mapAttrs (_: mode: { directory = true; inherit mode; }) {
    "dev" = "755";
    "etc/ld.so.conf.d" = "755";
    "etc/ssh/ssh_config.d" = "755";
    "mnt" = "755";
    "proc" = "755";
    "root" = "700";
    "run" = "755";
    "sys" = "755";
    "tmp" = "1777";
    "usr/local/bin" = "755";
    "usr/local/lib" = "755";
    "usr/local/sbin" = "755";
    "var/cache/ldconfig" = "700";
    "var/empty" = "755";
    "var/log" = "755";
    "var/tmp" = "1777";
  };

  links = mapAttrs (_: link: { inherit link; }) ({
    "bin" = "usr/bin";
    "lib" = "usr/lib";
    "lib64" = "usr/lib64";
    "sbin" = "usr/sbin";
    "usr/bin/sh" = "bash";
    "usr/sbin/sshd" = "../bin/sshd";
    "var/run" = "../run";
    "etc/localtime" = "/usr/share/zoneinfo/UTC";
    "usr/lib/os-release" = "../../etc/os-release";

    # Debian's, Alpine's and Red Hat's names. A bundle that is mounted at any of them lands on the one file.
    "etc/ssl/certs/ca-certificates.crt" = "/usr/ssl/cacert.pem";
    "etc/ssl/cert.pem" = "/usr/ssl/cacert.pem";
    "etc/pki/tls/certs/ca-bundle.crt" = "/usr/ssl/cacert.pem";

    # OpenSSH is built for /usr/etc, and everyone configures it in /etc/ssh.
    "usr/etc/ssh_config" = "/etc/ssh/ssh_config";
    "usr/etc/sshd_config" = "/etc/ssh/sshd_config";

    # The paths of AWS's Deep Learning Containers.
    "opt/venv/bin" = "/usr/bin";
    "opt/amazon/efa/bin" = "/usr/bin";
    "opt/amazon/efa/include" = "/usr/include";
    "opt/amazon/efa/lib" = "/usr/lib";
    "opt/amazon/efa/lib64" = "/usr/lib";
    "opt/amazon/openmpi/bin" = "/usr/bin";
    "opt/amazon/openmpi/include" = "/usr/include";
    "opt/amazon/openmpi/lib" = "/usr/lib";
    "opt/amazon/openmpi/lib64" = "/usr/lib";
  } // lib.optionalAttrs (project.native.packages ? cuda-compat-impl) {
    # Off the loader's path. NVIDIA's container toolkit looks here, and adds it where the node's driver is older.
    "usr/local/cuda/compat" = "../../cuda-compat";
  });

  # Open to all, since a pod may run under any id.
  writable = lib.genAttrs [ "home/ray" "workspace" ] (_: { directory = true; mode = "1777"; inherit (project.plan.user) ids; });
in
folders // writable // links // filesOf ./rootfs/common // filesOf (./rootfs + "/${kind.platform}")
