from syncrank_jax.cli.main import main

main()
