from peddet.cli import main

main()
