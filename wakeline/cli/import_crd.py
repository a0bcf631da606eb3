"""`wakeline import-crd`."""

from pathlib import Path

import click

from wakeline.cli.shared.options import FILE, option


@click.command("import-crd")
@click.argument("file", type=FILE)
@option(
    "--crd-version",
    metavar="VERSION",
    help="Which version to import, if the CRD has several.  [default: its storage version]",
)
def import_crd(file: Path, crd_version: str | None) -> None:
    """Print typed models for the CRDs in a file."""
    from wakeline.scaffold import crd_import

    click.echo(crd_import.source_for(file, crd_version), nl=False)
