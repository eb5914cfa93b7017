# Builds the example scenes with real Unity and trains in them. Without the licence secrets, a push is
# skipped with a warning, and a run that was asked for fails.
name: unity
on:
  workflow_dispatch:
  push:
    branches: [main]
    paths: [envs/unity/**, workflow/mlagents_bench/players/unity/**, docker/**]
permissions:
  contents: read
concurrency: unity-seat
jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      LICENSED: >-
        ${{ secrets.UNITY_EMAIL != '' || secrets.UNITY_LICENSE != '' || secrets.UNITY_SERIAL != ''
        || secrets.UNITY_LICENSING_SERVER != '' }}
    steps:
      - name: Say that nothing is built
        if: env.LICENSED != 'true'
        run: |
          echo "::warning::Nothing was built. Set the secrets UNITY_EMAIL and UNITY_PASSWORD."
          [ "$GITHUB_EVENT_NAME" = push ]
      - uses: actions/checkout@v4
      - name: Make room for the Editor image
        if: env.LICENSED == 'true'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc
      - if: env.LICENSED == 'true'
        run: make setup
      - name: Build, train and report
        if: env.LICENSED == 'true'
        run: make ENGINE=unity
        env:
          MLAGENTS_BENCH_CACHE: ${{ github.workspace }}/cache
          UNITY_LICENSE: ${{ secrets.UNITY_LICENSE }}
          UNITY_SERIAL: ${{ secrets.UNITY_SERIAL }}
          UNITY_EMAIL: ${{ secrets.UNITY_EMAIL }}
          UNITY_PASSWORD: ${{ secrets.UNITY_PASSWORD }}
          UNITY_LICENSING_SERVER: ${{ secrets.UNITY_LICENSING_SERVER }}
      - uses: actions/upload-artifact@v4
        if: env.LICENSED == 'true'
        with:
          name: report
          path: results/report
      # Not after a cancellation: an Editor run's log is cleared of secrets only when the run ends.
      - uses: actions/upload-artifact@v4
        if: failure() && env.LICENSED == 'true'
        with:
          name: logs
          path: |
            cache/image.log
            cache/unity/*/build.log
            results/*/runs/*/*/*.log
