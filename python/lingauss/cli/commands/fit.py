"""`lingauss fit`: a command for each estimator, with a flag for each of its options."""

import inspect
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

import typer

from ..._data import ReadOptions
from ..._options import KINDS, Option
from .._console import Data, ModelOutput, Threads
from ..flags.sessions import SessionColumn, SessionFile, Sessions
from ..flags.tables import reads_data, split_names
from .rescore import fit_calibrator

app = typer.Typer(help="Fit a verifier, PCA, factor analysis or another model.", no_args_is_help=True)

Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Fit on a running Dask cluster, or with 'local' on one started here."
    ),
]
Labels = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="'key label' lines (utt2spk), or one label a row: lines, .npy or FILE.npz:NAME."
    ),
]
Spk2utt = Annotated[str | None, typer.Option("--spk2utt", metavar="FILE", help="'label key key ...' lines.")]
LabelColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The table's column of identities.")]
SkipMissing = Annotated[
    bool,
    typer.Option("--skip-missing", help="Leave out vectors without a label, and labels without a vector."),
]

Suspects = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="A table of the rows left out for a wrong label: each one's key, label and likeliest identity.",
    ),
]

_LABEL_PARAMETERS = ("labels", "spk2utt", "label_column", "skip_missing")
#: An option's flag is its name with dashes, and these have a shorter one too.
_SHORT_FLAGS = {
    "n_components": "--components",
    "max_components": "--components",
    "random_state": "--seed",
    "n_clusters": "--clusters",
    "n_observations": "--observations",
}
#: What None is called where it means more than "none".
_NONE_WORDS = {"n_components": "all", "max_components": "auto"}
_SWITCH_WORDS = {"true": "yes", "on": "yes", "false": "no", "off": "no"}
#: Flags that change nothing, taken so that one script can serve several models.
_IDLE_FLAGS: dict[str, dict[str, Any]] = {
    "JointBayesian": {"seed": Annotated[int, typer.Option(hidden=True)]},
    "FactorAnalysis": {
        "standardize": Annotated[
            bool,
            typer.Option("--standardize", help="Changes nothing: factor analysis does not depend on units."),
        ]
    },
}


def _flags_of(option: Option) -> list[str]:
    return [*filter(None, [_SHORT_FLAGS.get(option.name)]), "--" + option.name.replace("_", "-")]


def _word_for(option: Option, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return _NONE_WORDS.get(option.name, "none") if value is None else str(value)


def _accepted(option: Option) -> str:
    return "|".join([*filter(None, [option.numbers]), *(_word_for(option, word) for word in option.words)])


def _parameter(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _as_parameter(option: Option) -> inspect.Parameter:
    words = {repr(word): _word_for(option, word) for word in option.words}
    text = re.sub("`(.*?)`", lambda value: repr(words.get(value[1], value[1].strip("'"))), option.help)
    flags = _flags_of(option)
    if option.words == [True, False]:
        switch = f"{flags[0]}/--no-{flags[0][2:]}" if option.default else flags[0]
        return _parameter(option.name, Annotated[bool, typer.Option(switch, help=text)], option.default)
    if option.name == "standardize" and option.words == ["auto", True, False]:  # Left out, it is "auto".
        either = typer.Option("--standardize/--no-standardize", help=text, show_default=False)
        return _parameter(option.name, Annotated[bool | None, either], None)
    flag = typer.Option(*flags, metavar=_accepted(option), help=text)
    return _parameter(option.name, Annotated[str, flag], _word_for(option, option.default))


def _value_of(option: Option, typed: str | bool | None) -> Any:
    """What Python would be given. Text that is neither a word of the option nor a number stays text."""
    if not isinstance(typed, str):
        return option.default if typed is None else typed
    words = {_word_for(option, word): word for word in option.words}
    if (word := _SWITCH_WORDS.get(typed.lower(), typed.lower())) in words:
        return words[word]
    if option.numbers == "NAME":
        return typed
    if option.numbers == "A,B":
        return list(split_names([typed]))
    with suppress(ValueError):
        return int(typed) if option.numbers == "N" else float(typed)
    return typed


def parameters_of(estimator: str, typed: dict[str, Any]) -> dict[str, Any]:
    from ..._bridge.fitting import ESTIMATORS

    parameters = {}
    for option, checked in zip(KINDS[estimator].options, ESTIMATORS[estimator].options, strict=True):
        parameters[option.name] = _value_of(option, typed[option.name])
        if not (checked.takes_columns or checked.names_a_column) and not checked.accepts(
            parameters[option.name]
        ):
            values = [checked.numbers.describe()] if checked.numbers else []
            values += [_word_for(option, word) for word in option.words]
            raise typer.BadParameter(f"give {' or '.join(values)}", param_hint=_flags_of(option)[0])
    return parameters


def with_option_flags(
    command: Callable[..., None], estimator: str, without: Collection[str] = ()
) -> Callable[..., None]:
    """Gives the command's `**typed` a flag for each option of the estimator, listed before --threads."""
    own = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(command).parameters.items()
        if name not in ("typed", *without)
    ]
    place = [parameter.name for parameter in own].index("threads")
    own[place:place] = [
        *map(_as_parameter, KINDS[estimator].options),
        *(_parameter(name, flag, False) for name, flag in _IDLE_FLAGS.get(estimator, {}).items()),
    ]
    command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    return command


def require_one_labelling(*flags: str | None) -> None:
    if sum(given is not None for given in flags) != 1:
        raise typer.BadParameter("give exactly one of --labels, --spk2utt and --label-column")


def _command_for(estimator: str) -> Callable[..., None]:
    kind = KINDS[estimator]

    def command(
        data: Data,
        output: ModelOutput,
        read_options: ReadOptions,
        labels: Labels = None,
        spk2utt: Spk2utt = None,
        label_column: LabelColumn = None,
        skip_missing: SkipMissing = False,
        sessions: SessionFile = None,
        session_column: SessionColumn = None,
        suspects: Suspects = None,
        threads: Threads = None,
        scheduler: Scheduler = None,
        **typed: Any,
    ) -> None:
        if kind.needs_labels:
            require_one_labelling(labels, spk2utt, label_column)
        from ..inputs.rows import Labelling
        from ..inputs.training import fit_and_save

        fit_and_save(
            estimator,
            parameters_of(estimator, typed) | {"n_threads": threads},
            data,
            output,
            replace(read_options, label_column=label_column, allow_unlabelled=True),
            labelling=Labelling(labels, spk2utt, skip_missing) if kind.needs_labels else None,
            sessions=Sessions(sessions, session_column),
            scheduler=scheduler,
            suspects=suspects,
        )

    of_labels = () if kind.needs_labels else _LABEL_PARAMETERS
    takes_sessions = any(option.name == "session_correlation" for option in kind.options)
    of_sessions = () if takes_sessions else ("sessions", "session_column")
    of_suspects = () if estimator == "Verifier" else ("suspects",)
    return reads_data(with_option_flags(command, estimator, without=(*of_labels, *of_sessions, *of_suspects)))


for _name, _kind in KINDS.items():
    app.command(_kind.command, help=_kind.summary)(_command_for(_name))
app.command("calibrator")(fit_calibrator)
