"""The `inlier` command. Its modules import heavy libraries only inside their commands."""

from __future__ import annotations

from typing import Any

import click

from inlier._version import __version__
from inlier.cli import streams
from inlier.cli.common import BAD_INPUT, CLOSED_PIPE
from inlier.cli.compare import compare
from inlier.cli.demo import demo
from inlier.cli.fit import fit
from inlier.cli.invert import invert
from inlier.cli.predict import predict
from inlier.errors import InputError, MissingExtraError


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        with streams.deferring_errors():
            try:
                return super().main(*arguments, **options)
            except SystemExit as ending:
                error = streams.output_error()
                if isinstance(error, BrokenPipeError):  # the reader has all that it wants
                    raise SystemExit(ending.code or CLOSED_PIPE) from None
                if error:
                    click.echo(f"Error: Cannot write standard output: {error.strerror}.", err=True)
                    raise SystemExit(BAD_INPUT) from None
                raise

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, MissingExtraError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


@click.group(
    cls=_Commands,
    commands=[compare, demo, fit, invert, predict],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="inlier")
def main() -> None:
    """Bayesian robust regression: a relation, its uncertainty, and which rows are outliers."""
