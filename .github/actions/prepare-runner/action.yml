name: Prepare the runner
description: Gives one of GitHub's Ubuntu runners the disk space and the user namespaces that a build needs.
runs:
  using: composite
  steps:
    - name: Make room
      shell: bash
      run: |
        sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift /opt/hostedtoolcache
        # Some runners have a second, nearly empty disk. Nix refuses a store behind a symbolic link.
        if mountpoint -q /mnt; then
          sudo install -d -o "$(id -u)" -g "$(id -g)" /mnt/nix /nix
          sudo mount --bind /mnt/nix /nix
        fi
        df -h
    - name: Allow user namespaces, for Nix's sandbox
      shell: bash
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
