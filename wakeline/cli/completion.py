"""`wakeline completion`."""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and options.

    In bash: eval "$(wakeline completion bash)". In zsh the same, after compinit.
    In fish: wakeline completion fish | source
    """
    from click.shell_completion import shell_complete

    program = click.get_current_context().find_root().command
    shell_complete(program, {}, "wakeline", "_WAKELINE_COMPLETE", f"{shell}_source")
