from metajax.cli import main

main()
