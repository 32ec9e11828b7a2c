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
    "home/ray" = "755";
    "mnt" = "755";
    "proc" = "755";
    "root" = "700";
    "run" = "755";
    "sys" = "755";
    "tmp" = "1777";
    "usr/local/bin" = "755";
    "var/log" = "755";
    "var/tmp" = "1777";
    "workspace" = "755";
  };

  links = mapAttrs (_: link: { inherit link; }) {
    "bin" = "usr/bin";
    "lib" = "usr/lib";
    "lib64" = "usr/lib64";
    "sbin" = "usr/sbin";
    "usr/bin/sh" = "bash";
    "var/run" = "../run";
    "etc/localtime" = "/usr/share/zoneinfo/UTC";
    "etc/ssl/certs/ca-certificates.crt" = "/usr/ssl/cacert.pem";
    "opt/venv/bin/python" = "/usr/bin/python${project.pythonVersion}";
  };
in
folders // links // filesOf ./rootfs/common // filesOf (./rootfs + "/${kind.platform}")
