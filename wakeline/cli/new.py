"""`wakeline new`."""

from pathlib import Path

import click

from wakeline.cli.shared import values
from wakeline.cli.shared.options import option


@click.command()
@click.argument("name", type=values.project_name)
@option(
    "--kind",
    "kind",
    type=values.kind_name,
    metavar="KIND",
    help="The name of the new kind.  [default: NAME in CamelCase]",
)
@option(
    "--group",
    type=values.api_group,
    metavar="NAME",
    default="example.com",
    help="The API group of the new kind.",
)
def new(name: str, kind: str | None, group: str) -> None:
    """Create the folder NAME with an operator, its tests and a Dockerfile."""
    from wakeline.scaffold import project

    project.write(project.Project.of(name, kind, group), Path(name))
    click.echo(f"Made {name}/. Next:\n\n    cd {name}\n    pytest\n\nIts README.md has the rest.")
