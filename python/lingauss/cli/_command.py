"""What happens around every command: its outputs are guarded, and its messages speak of its flags."""

import warnings
from typing import Any

import typer
from typer.core import TyperCommand

from ._console import note
from ._help import write_example
from ._wording import Wording
from .outputs import guarded_outputs


def _describe(error: BaseException) -> object:
    if isinstance(error, MemoryError):
        return "there is not enough memory for this work"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return error


class Command(TyperCommand):
    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        super().format_help_text(ctx, formatter)
        write_example(ctx, formatter)

    def invoke(self, ctx: Any) -> Any:
        def in_flags(message: object) -> str:
            from .commands import fit

            # Only the command that runs has been built, so the flags of `fit` wait for a message.
            fits = ctx.find_root().command.commands.get("fit") or typer.main.get_group(fit.app)
            return Wording(self, fits.commands.values())(message)

        try:
            with guarded_outputs(ctx), warnings.catch_warnings():
                warnings.simplefilter("default", UserWarning)
                # These are for programmers, and pyparsing's are user warnings too.
                warnings.simplefilter("ignore", DeprecationWarning)
                warnings.showwarning = lambda message, *_, **__: note(f"warning: {in_flags(message)}")
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Typer ends quietly when the reader of standard output has gone.
        except (ValueError, OSError, MemoryError) as error:
            note(f"error: {in_flags(_describe(error))}")
            raise typer.Exit(1) from None


def use_for_every_command(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        assert group.typer_instance
        use_for_every_command(group.typer_instance)
