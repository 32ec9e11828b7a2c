{
  description = "Reproducible Ray Train container images for EKS and EC2";

  outputs = { self }:
    let
      rayflake = import ./nix;
      inherit (rayflake) api stock;
    in
    {
      lib = { inherit (api) mkImage mkPoetryEnv; };

      packages.x86_64-linux = rayflake.pkgsFor stock // api.imagesOf stock // {
        default = self.packages.x86_64-linux.eks-image;
        python-env = stock.env;
        rayflake = rayflake.cli.package;
      };

      apps.x86_64-linux = {
        bootstrap = {
          type = "app";
          # An old Nix takes whatever a program refers to for a derivation, and none can be built before the seed is there.
          # A new one may leave `self` out of the store, so it gets a copy.
          program =
            if builtins.compareVersions builtins.nixVersion "2.26" < 0 then builtins.unsafeDiscardStringContext "${self}/bootstrap"
            else "${builtins.path { path = ./.; name = "rayflake"; }}/bootstrap";
        };
        e2e = { type = "app"; program = "${rayflake.e2e self}/bin/e2e"; };
      };

      devShells.x86_64-linux = rayflake.shells;
      checks.x86_64-linux = rayflake.checks;

      templates.default = {
        path = ./template;
        description = "A project that starts from the stock image";
      };
    };
}
