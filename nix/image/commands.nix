# commandLayer project: the layer with the commands that a node needs. An edit to any other changes no digest.
{ lib, buildLayer, cli, moduleFiles }:
project:
with builtins;
let
  sitePackages = "/usr/lib/python${project.pythonVersion}/site-packages";
  own = filter (lib.matches ".*[.]py") (lib.filesUnder ../../python/rayflake_node);
  python = "/usr/bin/python${project.pythonVersion}";
  modules = moduleFiles ([ "rayflake_core" ] ++ map (file: "rayflake_node.${lib.moduleName file}") own);
  job = ../../python/rayflake/jobs/ray_api/on_node/rayflake_job;
in
buildLayer project "rayflake" {
  files."usr/bin/rayflake" = cli.launcher python "rayflake_node.commands" "";
  # Under a name of its own: a job may bring another release's rayflake_node.
  files."${sitePackages}/rayflake_rank_thread.py".text = readFile ../../python/rayflake_node/hang/rank_thread.py;
  files."${sitePackages}/rayflake-rank-thread.pth".text = "import rayflake_rank_thread; rayflake_rank_thread.install()\n";
  # Ahead of the real one on PATH.
  files."usr/local/sbin/uv" = cli.launcher "${python} -I" "rayflake_node.uv_run.start" "";
  files."${sitePackages}/rayflake_home_last.py".text = readFile ../../python/rayflake_node/home_last.py;
  # It comes last by its name, since the other such files add to the image's packages.
  files."${sitePackages}/zz-rayflake-home-last.pth".text =
    "import site, sys; site.USER_SITE in sys.path and __import__('rayflake_home_last').reorder()\n";
  # Python reads these files in the order of their names, and no other may run before this one.
  files."${sitePackages}/0-rayflake-job.pth".text = "import rayflake_job; rayflake_job.enter()\n";
  trees = [
    { source = lib.copyFiles "rayflake" ../../python modules; target = sitePackages; owner = "rayflake"; }
    {
      source = lib.copyFiles "rayflake-job" job (filter (lib.matches ".*[.](py|c)") (lib.filesUnder job));
      target = "${sitePackages}/rayflake_job";
      owner = "rayflake";
    }
  ];
  compile = [ sitePackages ];
}
