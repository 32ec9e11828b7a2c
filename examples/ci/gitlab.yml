# For .gitlab-ci.yml of your project. Set the variable RAYFLAKE to what pip installs, such as git+https://...@COMMIT:
# with a fixed version, each run finds the layers of the one before.
build-image:
  image: python:3.13-bookworm
  variables:
    # The job's container may make no namespaces.
    NIX_CONFIG: sandbox = false
    # For a version that comes from git's tags.
    GIT_DEPTH: 0
  script:
    - pip install "$RAYFLAKE"
    - mkdir -p ~/.docker
    - login=$(printf %s "$CI_REGISTRY_USER:$CI_REGISTRY_PASSWORD" | base64 -w0)
    - printf '{"auths":{"%s":{"auth":"%s"}}}' "$CI_REGISTRY" "$login" >~/.docker/config.json
    - rayflake lock --check
    # Artifacts must lie in the project, and nothing in .rayflake goes into an image.
    - rayflake build --to "docker://$CI_REGISTRY_IMAGE:$CI_COMMIT_SHA" --sbom .rayflake/sbom.cdx.json
  artifacts:
    paths: [.rayflake/sbom.cdx.json]
