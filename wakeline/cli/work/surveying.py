"""`wakeline status`."""

import asyncio
import sys
from contextlib import suppress

import click

from wakeline.cli.work import status_screen
from wakeline.events.log import LogSettings
from wakeline.runtime.status.client import connected

_WATCH_EVERY = 2


def show(settings: LogSettings, output: str, *, watch: bool) -> bool:
    """Returns whether all is well. Watching ends well at Ctrl-C."""

    async def look() -> bool:
        async with connected(settings) as status_client:
            while True:
                seen = await status_client.overview()
                if output == "json":
                    click.echo(seen.model_dump_json(by_alias=True, indent=None if watch else 2))
                else:
                    if watch:
                        click.clear() if sys.stdout.isatty() else click.echo("---")
                    click.echo("\n".join(status_screen.lines(seen)))
                if not watch:
                    return not seen.problems
                await asyncio.sleep(_WATCH_EVERY)

    with suppress(*[KeyboardInterrupt] * watch):
        return asyncio.run(look())
    return True
