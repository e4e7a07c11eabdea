"""Flags that take a number or the word auto."""

from typing import Any

import typer


def setting_option(help: str) -> Any:
    return typer.Option(metavar="X|auto", help=help)


def setting(flag: str, text: str) -> float | None:
    try:
        return None if text == "auto" else float(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is neither a number nor auto", param_hint=flag) from None
