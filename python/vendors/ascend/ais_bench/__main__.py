from ais_bench.infer.command import main

main()
