from wakeline.cli.main import main

main(prog_name="wakeline")
