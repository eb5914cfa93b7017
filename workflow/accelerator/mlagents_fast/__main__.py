from mlagents_fast.command import main

main()
