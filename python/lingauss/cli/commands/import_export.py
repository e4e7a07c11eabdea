"""`lingauss import` and `lingauss export`."""

from enum import StrEnum
from typing import Annotated

import typer

from .._console import Model, ModelOutput, note

import_app = typer.Typer(
    help="Convert Kaldi's, pyannote's or VBx's model into a verifier.", no_args_is_help=True
)


class Format(StrEnum):
    kaldi = "kaldi"
    pyannote = "pyannote"


class PldaNorm(StrEnum):
    kaldi = "kaldi"
    simple = "simple"
    none = "none"


@import_app.command("kaldi")
def import_kaldi(
    plda: Annotated[str, typer.Argument(metavar="PLDA", help="Kaldi's file plda, binary or text.")],
    output: ModelOutput,
    mean: Annotated[str | None, typer.Option(metavar="FILE", help="The mean to subtract: mean.vec.")] = None,
    transform: Annotated[
        str | None, typer.Option(metavar="FILE", help="The transform to apply next: transform.mat.")
    ] = None,
    plda_norm: Annotated[
        PldaNorm, typer.Option(help="The scorer's own length normalisation.")
    ] = PldaNorm.kaldi,
    n_features: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="A raw vector's length, if there is no --mean to tell it."),
    ] = None,
) -> None:
    """Read Kaldi's PLDA model.

    With --mean or --transform, vectors are then scaled to the length sqrt(d), as in Kaldi's recipes.
    """
    from ..._bridge import foreign

    foreign.import_kaldi(plda, mean, transform, plda_norm.value, n_features).save(output)


@import_app.command("pyannote")
def import_pyannote(
    directory: Annotated[str, typer.Argument(metavar="DIR", help="The folder of the model's two files.")],
    output: ModelOutput,
) -> None:
    """Read pyannote's or VBx's model.

    pyannote's is plda.npz and xvec_transform.npz, and VBx's is plda and transform.h5.
    """
    from ..._bridge import foreign

    foreign.import_pyannote(directory).save(output)


def export(
    format: Annotated[Format, typer.Argument(metavar="kaldi|pyannote", help="The format to write.")],
    model: Model,
    output: Annotated[str, typer.Option("-o", "--output", metavar="DIR", help="The folder to write into.")],
) -> None:
    """Write a model as Kaldi or pyannote reads it."""
    from ... import _core
    from ..._bridge import foreign

    for message in foreign.export(_core.load_model(model).verifier(), format.value, output):
        note(message)
