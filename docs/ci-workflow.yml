# Fails a pull request that makes your game stop learning, or clearly train more slowly. Copy it into your game's
# repository as .github/workflows/training-speed.yml, and change the lines that are marked. docs/ci.md explains it.
name: training-speed
on: pull_request
permissions:
  contents: read
jobs:
  compare:
    # Both builds train in this one job, since the seconds of two machines cannot be compared.
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      STUDY: config/studies/ci.yaml # CHANGE: your study. It must have a line that starts with `seeds:`.
      SEEDS: 4
      BASE_LABEL: ${{ github.event.pull_request.base.sha }}
      HEAD_LABEL: ${{ github.event.pull_request.head.sha }}
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/checkout@v4 # the pull request, merged into its base
        with:
          path: head
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: python -m pip install ./head/tools/mlagents-bench # CHANGE: your copy of mlagents-bench, or its git URL
      - name: Build # CHANGE: whatever writes the player that the study names. A Gymnasium environment needs no build.
        run: for side in base head; do (cd "$side" && ./build-player.sh); done
      - name: Train
        # The sides take turns, one seed at a time, in the order base, head, head, base. That evens out a steady drift
        # of the machine. Status 1 means that a run crashed, which is for the gate to judge.
        run: |
          for seeds in $(seq "$SEEDS"); do
            if [ $((seeds % 2)) = 1 ]; then order="base head"; else order="head base"; fi
            for side in $order; do
              if [ "$side" = base ]; then label=$BASE_LABEL; else label=$HEAD_LABEL; fi
              sed -i "s/^seeds:.*/seeds: $seeds/" "$side/$STUDY"
              mlagents-bench run "$side/$STUDY" --results "results/$side" --runtime local --label "$label" || [ $? = 1 ]
            done
          done
      - name: Gate
        shell: bash # which sets pipefail, so that the step fails when compare does
        run: mlagents-bench compare results/base results/head --fail-below 0.9 --markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: reports
          path: results/*/report
