from kgc.cli import main

main()
