"""One module per trainer. Each runs as `python3 -m`, reads spec.json, and reports through harness.watch."""
