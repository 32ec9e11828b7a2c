# Seeded generators. A generator is a function from a seed, which is any text, to a value.
with builtins;
rec {
  below = limit: seed:
    let n = (fromTOML "n = 0x${substring 0 8 (hashString "sha256" seed)}").n; in n - n / limit * limit;
  constant = value: _: value;
  oneOf = generators: seed: elemAt generators (below (length generators) seed) "${seed}.";
  element = values: oneOf (map constant values);
  listOf = fewest: most: generator: seed:
    genList (index: generator "${seed}/${toString index}") (fewest + below (most - fewest + 1) seed);
  joined = separator: generator: seed: concatStringsSep separator (generator seed);
  text = generators: seed:
    concatStringsSep "" (genList (index: elemAt generators index "${seed}+${toString index}") (length generators));
  maybe = generator: oneOf [ (constant "") (constant "") generator ];
  record = generators: seed: mapAttrs (name: generator: generator "${seed}:${name}") generators;
  samples = count: generator: genList (index: generator (toString index)) count;
}
