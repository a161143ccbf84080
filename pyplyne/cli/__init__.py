"""The `pyplyne` command. Each subcommand is a module here, and loads only what it needs."""


def main() -> None:
    from pyplyne.cli.app import main

    main()
