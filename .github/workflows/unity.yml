# Builds the example scenes with real Unity and trains in them. Without the licence secrets it does nothing.
name: unity
on:
  workflow_dispatch:
  push:
    branches: [main]
    paths: [envs/unity/**, workflow/mlagents_bench/unity/**, docker/**]
permissions:
  contents: read
concurrency: unity-seat
jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      LICENSED: ${{ secrets.UNITY_LICENSE != '' || secrets.UNITY_SERIAL != '' || secrets.UNITY_LICENSING_SERVER != '' }}
    steps:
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
