# What the Nix functions answer, as data. The pytest files beside this one judge it, against `packaging` and Poetry
# where those define the answer. So the sandbox needs no Nix, and evaluation no import from a derivation.
{ lib, allowsVersion, chooseFile, contentHash, markers, pep440, readSettings, selectFiles }@functions:
{
  examples = import ./examples.nix functions;
} // import ./generated.nix functions
