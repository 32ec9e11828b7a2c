# readRecord ./rayflake.lock: what `rayflake lock` recorded, in the newest format's shape.
{ lib }:
file:
let record = builtins.fromJSON (builtins.readFile file); in
if builtins.elem (record.version or null) [ 1 2 ] then { backends = { }; lock = null; python = null; workbench = null; } // record
else lib.fail "${toString file} has format ${builtins.toJSON record.version or null}, and this rayflake reads 1 and 2. Upgrade rayflake."
