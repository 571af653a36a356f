from sparsemesh.cli import main

main()
