"""`wakeline status`."""

import asyncio
import sys
from contextlib import suppress

import click

from wakeline.cli.operating import screen
from wakeline.cli.operating.lookout import looking_out
from wakeline.events.log import LogSettings

_WATCH_EVERY = 2


def show(settings: LogSettings, output: str, *, watch: bool) -> bool:
    """Returns whether all is well. Watching ends well at Ctrl-C."""

    async def look() -> bool:
        async with looking_out(settings) as lookout:
            while True:
                seen = await lookout.overview()
                if output == "json":
                    click.echo(seen.model_dump_json(by_alias=True, indent=None if watch else 2))
                else:
                    if watch:
                        click.clear() if sys.stdout.isatty() else click.echo("---")
                    click.echo("\n".join(screen.lines(seen)))
                if not watch:
                    return not seen.problems
                await asyncio.sleep(_WATCH_EVERY)

    with suppress(*[KeyboardInterrupt] * watch):
        return asyncio.run(look())
    return True
