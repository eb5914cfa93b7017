# Trains a study on the runner and publishes it. Set Settings > Pages > Source to "GitHub Actions" first.
# Shared runners are noisy: for figures that matter, use a self-hosted runner, or `mlagents-bench publish --remote`.
name: pages
on:
  workflow_dispatch:
    inputs:
      study:
        description: The study file
        default: config/studies/quick.yaml
permissions:
  contents: read
  pages: write
  id-token: write
concurrency: pages
jobs:
  publish:
    runs-on: ubuntu-24.04
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
      - run: make setup
      - run: .venv/bin/mlagents-bench run "$STUDY"
        env:
          STUDY: ${{ inputs.study }}
      - run: .venv/bin/mlagents-bench publish --to "$RUNNER_TEMP/site"
      - uses: actions/upload-pages-artifact@v3
        with:
          path: ${{ runner.temp }}/site
      - id: deploy
        uses: actions/deploy-pages@v4
