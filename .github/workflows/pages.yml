# Publishes the site from the recordings: see docs/publishing.md.
name: Pages

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install what the HTML needs, without PyTorch
        run: pip install --constraint environment/pins/cpu.txt .
      - name: Warn if the launch links do not lead here
        run: |
          if ! grep --quiet --no-messages --ignore-case --line-regexp --fixed-strings \
              "repository: $GITHUB_SERVER_URL/$GITHUB_REPOSITORY" _links.yml; then
            echo "::warning::The launch links are absent or lead elsewhere. Run 'gpubook links' and push."
          fi
      - name: Build, refusing a page whose recording is stale
        run: gpubook build --strict
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  deploy:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
