name: Build the EFA images

on:
  pull_request:
    paths: [nix/**, plans/**, python/rayflake_builders/**, python/rayflake_core/**, python/rayflake_make/**, .github/workflows/efa.yml]
  push:
    branches: [main]
    paths: [nix/**, plans/**, python/rayflake_builders/**, python/rayflake_core/**, python/rayflake_make/**, .github/workflows/efa.yml]
  # Their sources are upstream's own archives, which can move or vanish with no change here.
  schedule:
    - cron: "41 3 * * 3"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/prepare-runner
      - name: Build
        shell: bash
        # It goes on after a failure, so that one log shows the faults of all four parts.
        run: |
          ./bootstrap nix build --print-build-logs --keep-going --no-link \
            .#eks-efa-image .#ec2-efa-image .#eks-efa-image.sbom 2>&1 | tee "$RUNNER_TEMP/build.log"
      - name: Keep the log
        if: always()
        uses: actions/upload-artifact@ea165f8d65b6e75b540449e92b4886f43607fa02 # v4.6.2
        with:
          name: efa-build-log
          path: ${{ runner.temp }}/build.log
