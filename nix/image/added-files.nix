# addedFiles project system: `layers` with the downloads of the `files` setting, and `system`, the table that `rootfs`
# gives, without the files that they replace.
{ lib, buildLayer, fetch }:
project: system:
with builtins;
let
  entryOf = path: { url, sha256, executable }: {
    source = fetch { kind = "url"; inherit url; file = baseNameOf path; sha256 = lib.toLower sha256; setting = "files"; };
    mode = if executable then "755" else "644";
  };

  # A folder that is a link in the image would hide what a lower layer has under its name.
  realFolder = folder:
    if folder == "." || folder == "/" then "/" else
    let
      parent = realFolder (dirOf folder);
      named = toString (/. + "${parent}/${baseNameOf folder}");
      link = system.${substring 1 (stringLength named) named}.link or null;
    in
    if link == null then named else toString (/. + (if lib.hasPrefix "/" link then link else "${parent}/${link}"));
  realPath = path: let real = toString (/. + "${realFolder (dirOf path)}/${baseNameOf path}"); in substring 1 (stringLength real) real;

  files = listToAttrs (lib.mapAttrsToList (path: file: { name = realPath path; value = entryOf path file; }) project.settings.files);
in
{
  layers = lib.optional (files != { }) (buildLayer project "files" { inherit files; });
  system = removeAttrs system (attrNames files);
}
