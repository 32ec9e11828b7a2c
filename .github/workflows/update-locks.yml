name: Update the locks

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

concurrency: update-locks

permissions:
  actions: write
  contents: write
  pull-requests: write

jobs:
  update:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: ./.github/actions/prepare-runner
      - run: .github/scripts/update-locks >"$RUNNER_TEMP/report.md"
      - name: Open or renew the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: update-locks
        run: |
          [ -s "$RUNNER_TEMP/report.md" ] || exit 0
          cat "$RUNNER_TEMP/report.md" >>"$GITHUB_STEP_SUMMARY"
          # GitHub refuses a description of more than 65,536 characters.
          head -c 60000 "$RUNNER_TEMP/report.md" >"$RUNNER_TEMP/body.md"
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message 'Update the locks' '*poetry.lock' '*rayflake.lock' plans python/rayflake/data
          gh auth setup-git
          git push --force origin "HEAD:refs/heads/$BRANCH"
          if [ -n "$(gh pr list --head "$BRANCH" --json number --jq '.[].number')" ]; then
            gh pr edit "$BRANCH" --body-file "$RUNNER_TEMP/body.md"
          else
            gh pr create --head "$BRANCH" --title 'Update the locks' --body-file "$RUNNER_TEMP/body.md"
          fi
          # What a workflow's own token pushes starts no workflow by itself.
          gh workflow run check.yml --ref "$BRANCH"
          gh workflow run efa.yml --ref "$BRANCH"
