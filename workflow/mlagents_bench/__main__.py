from mlagents_bench.cli import main

main()
