# addedFiles project system: `layers` with the downloads of the `files` setting, and `system`, the table that `rootfs`
# gives, without the files that they replace.
{ lib, buildLayer, fetch }:
project: system:
with builtins;
let
  download = file: { url, sha256, ... }: fetch { kind = "url"; inherit url file; sha256 = lib.toLower sha256; setting = "files"; };
  entryOf = path: file: { source = download (baseNameOf path) file; mode = if file.executable then "755" else "644"; };
  isUnpacked = downloads: (head downloads).unpack;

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

  files = listToAttrs (lib.mapAttrsToList (path: given: { name = realPath path; value = entryOf path (head given); })
    (lib.filterAttrs (_: given: !isUnpacked given) project.settings.files));
  links = mapAttrs (_: entry: entry.link) (lib.filterAttrs (_: entry: entry ? link) system);
  ownFiles = attrNames (lib.filterAttrs (_: entry: !entry ? directory) system);
  archives = concatLists (lib.mapAttrsToList
    (target: map (each: { source = download "archive" each; strip = each.strip-components; inherit target links ownFiles; }))
    (lib.filterAttrs (_: isUnpacked) project.settings.files));
in
{
  layers = lib.optional (project.settings.files != { }) (buildLayer project "files" { inherit files archives; });
  system = removeAttrs system (attrNames files);
}
