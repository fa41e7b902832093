from twinhead.cli import main

main()
