"""The commands by name. Only the one that runs is imported and built, which saves a third of a start."""

from importlib import import_module
from typing import Annotated

import typer

from .. import __version__
from ._command import use_for_every_command
from ._help import CommandsByJob

#: The module of `commands` and the name in it: a function, or a Typer of subcommands.
_COMMANDS = {
    "demo": ("demo", "demo"),
    "info": ("info", "info"),
    "fill": ("fill", "fill"),
    "fit": ("fit", "app"),
    "score": ("score", "score"),
    "validate": ("validate", "validate"),
    "explain": ("explain", "explain"),
    "eval": ("evaluate", "evaluate"),
    "calibrate": ("calibrate", "calibrate"),
    "rescore": ("rescore", "rescore"),
    "search": ("search", "search"),
    "cluster": ("cluster", "cluster"),
    "diarize": ("cluster", "diarize"),
    "adapt": ("search", "adapt"),
    "export": ("import_export", "export"),
    "import": ("import_export", "import_app"),
    "impute": ("fill", "impute"),
    "transform": ("transform", "transform"),
    "density": ("transform", "density"),
    "diagnose": ("diagnose", "diagnose"),
    "sample": ("transform", "sample"),
}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"lingauss {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def application(only: str | None = None) -> typer.Typer:
    """With the command of that name, or with all of them if there is none."""
    app = typer.Typer(
        help="Joint Bayesian verification and probabilistic PCA, exact and with missing values. COMMAND --help gives an example.",
        cls=CommandsByJob,
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Rich's tables cut long flags short in a terminal of 80 columns.
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [only] if only in _COMMANDS else _COMMANDS:
        module, attribute = _COMMANDS[name]
        command = getattr(import_module(f".commands.{module}", __package__), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    use_for_every_command(app)
    return app
