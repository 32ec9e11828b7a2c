# writeFiles "hello" { "bin/hello" = { text = "..."; mode = "755"; }; } is a store folder with those files.
{ runPython }:
name: files: runPython { inherit name; module = "rayflake_builders.write_files"; spec = { inherit files; }; }
