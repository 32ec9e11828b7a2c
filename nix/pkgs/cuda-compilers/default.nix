# conda-forge's nvcc and older gccs, for a project whose own packages can't compile CUDA.
# python/rayflake/plan/cuda_compiler.py takes the same ones for an image.
# python/rayflake_builders/pkgs/renew_compilers.py writes the locks in this folder.
{ lib, conda, condaPins, project }:
with builtins;
let
  releasesOf = compiler: concatMap
    (file: let found = match "${compiler}-(.*)[.]lock" file; in if found == null then [ ] else found)
    (attrNames (readDir ./.));
  packagesOf = compiler: release: (condaPins (fromJSON (readFile (./. + "/${compiler}-${release}.lock"))).packages).packages;
  numbersOf = release: map lib.toInt (splitVersion release);
in
{
  # nearestNvcc "12.5" == "12.4": within the major version, and the older of two, since that needs no newer runtime.
  nearestNvcc = wanted:
    let
      distance = release:
        let ahead = lib.last (numbersOf release) - lib.last (numbersOf wanted); in if ahead > 0 then 2 * ahead + 1 else -2 * ahead;
      candidates = filter (release: head (numbersOf release) == head (numbersOf wanted)) (releasesOf "nvcc");
    in
    if candidates != [ ] then head (sort (a: b: distance a < distance b) candidates)
    else lib.fail "${project.name} has CUDA ${wanted}, and rayflake has nvcc ${lib.commas (releasesOf "nvcc")} only. Lock packages that are built for one of those.";

  nvcc = release: conda.forStore "nvcc-${release}" (attrValues (packagesOf "nvcc" release)
    ++ map (name: project.native.packages.${name}) [ "sysroot_linux-64" "libgcc" "libstdcxx" ]);

  # The project's whole prefix with an older gcc, which so finds the same headers and libraries as the project's own.
  gccUpTo = major:
    let release = lib.last (filter (release: lib.toInt release <= major) (releasesOf "gcc")); in
    conda.forStore "rayflake-native-gcc${release}" (attrValues (project.native.packages // packagesOf "gcc" release));
}
