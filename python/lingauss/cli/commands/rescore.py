"""The commands that turn any systems' scores into likelihood ratios: fit calibrator and rescore."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..._data import ReadOptions
from .._console import Model, ModelOutput, Seed, Threads, note, warn_all, working
from ..flags.score_files import (
    SameKey,
    ScoreColumn,
    ScoreReading,
    SkipUnscored,
    Systems,
    TargetColumn,
    reads_scores,
)
from ..flags.trials import KeyStyle, ListFormat, TrialKeys, Trials
from .score import delimiter_of

if TYPE_CHECKING:
    from ... import _core

Quality = Annotated[
    list[str] | None,
    typer.Option(metavar="FILE", help="'key number' lines of side information, such as utt2dur. May repeat."),
]


class Shape(StrEnum):
    line = "line"
    curve = "curve"


def _names_of(paths: Sequence[str]) -> list[str]:
    """What tells each file from the others: `plda` for dev/plda.txt, eval_plda.txt or plda/scores."""
    for names in ([Path(path).name for path in paths], [Path(path).parent.name for path in paths]):
        words = [re.findall(r"[^\W_]+", name.removesuffix(".gz")) for name in names]
        own = ["_".join(word for word in each if not all(word in other for other in words)) for each in words]
        if all(own) and len(set(own)) == len(own):
            return own
    return [""] * len(paths)


def _quality_names(paths: Sequence[str]) -> list[str]:
    return [name and f"{side}_{name}" for name in _names_of(paths) for side in ("lesser", "greater")]


def _order_of(given: list[str], fitted: list[str]) -> list[int]:
    """Where each of the fit's columns is. Files whose names say nothing against it are in the fit's order."""
    if sorted(given) == sorted(fitted):
        return [given.index(name) for name in fitted]
    if any(name in fitted and name != own for name, own in zip(given, fitted, strict=False)):
        raise ValueError(
            f"the calibrator was fitted on {fitted}, and is given {given}. Give the files in that order"
        )
    return list(range(len(given)))


def _features(
    trials: "_core.LabelledScores",
    others: Sequence[tuple[str, ScoreReading]],
    quality: Sequence[str],
    reading: ScoreReading,
    execution: "_core.Execution",
) -> tuple[Any, Any, Any]:
    """The scores and the side information of the first system's trials that every system has, and which those are."""
    import numpy as np

    from ... import _core
    from ..inputs.lists import list_file

    scores, values = [trials.scores], [np.empty((len(trials.scores), 0))]
    for path, own in others:
        with own.open(path) as file:
            found = _core.read_scores_like(file, trials, reading.skip_missing, execution)
        warn_all(found.warnings)
        scores.append(found.scores)
    for path in quality:
        with list_file(path, reading.options) as listed:
            values.append(_core.read_quality(trials, listed))
    table = np.column_stack(scores)
    kept = ~np.isnan(table).any(axis=1)
    return table[kept], np.hstack(values)[kept], kept


@reads_scores
def fit_calibrator(
    *,
    read_options: ReadOptions,
    scores: Systems,
    output: ModelOutput,
    trials: Trials = None,
    same_key: SameKey = False,
    quality: Quality = None,
    calibration: Annotated[
        Shape, typer.Option(help="'curve' lets each system's far scores be drawn in first.")
    ] = Shape.line,
    trust_input: Annotated[
        bool, typer.Option("--trust-input", help="Take a gap code, such as -999, for a score.")
    ] = False,
    score_column: ScoreColumn = None,
    target_column: TargetColumn = None,
    skip_missing: SkipUnscored = False,
    trial_format: ListFormat = None,
    trial_keys: KeyStyle = TrialKeys.typed,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Fit a map from any systems' scores to likelihood ratios.

    Several files are fused, and --quality adds side information.
    """
    reading = ScoreReading(
        score_column, trial_keys, skip_missing, read_options, trials, same_key, target_column, trial_format
    )
    from ..._bridge import calibrating

    parameters = {
        "calibration": calibration.value,
        "trust_input": trust_input,
        "n_threads": threads,
        "random_state": seed,
    }
    with working(threads) as execution:
        first = reading.read_labelled(scores[0], execution, keeps_keys=len(scores) > 1 or bool(quality))
        others = [(path, replace(reading, target_column=None)) for path in scores[1:]]
        table, side, kept = _features(first, others, quality or [], reading, execution)
        names = [*_names_of(scores), *_quality_names(quality or [])]
        saved = calibrating.fit(table, first.is_target[kept], side, names, parameters, execution)
    warn_all(saved.summary.warnings)
    saved.save(output)
    note(f"fitted {saved.summary.rows:,} trials")


@reads_scores
def rescore(
    *,
    read_options: ReadOptions,
    model: Model,
    scores: Systems,
    output: Annotated[
        str,
        typer.Option(
            "-o", "--output", metavar="SCORES", help="Lines, a .csv table, or - for standard output."
        ),
    ],
    quality: Quality = None,
    log10: Annotated[
        bool, typer.Option("--log10", help="Write base-10 logarithms. Needs -o FILE.csv.")
    ] = False,
    bounded: Annotated[
        bool, typer.Option("--bounded", help="Clip to what the training trials support. Needs -o FILE.csv.")
    ] = False,
    score_column: ScoreColumn = None,
    skip_missing: Annotated[
        bool, typer.Option("--skip-missing", help="Leave out trials that a system lacks.")
    ] = False,
    trial_keys: KeyStyle = TrialKeys.typed,
    threads: Threads = None,
) -> None:
    """Turn scores into likelihood ratios with a calibrator.

    Give a file for each system, named or ordered as in the fit, or one table with a column for each.
    """
    delimiter = delimiter_of(output)
    if delimiter == " " and (log10 or bounded):
        hint = "--log10" if log10 else "--bounded"
        raise typer.BadParameter("only -o FILE.csv has a header to say so", param_hint=hint)
    import numpy as np

    from ... import _core
    from ..._bridge.calibrating import names_of
    from ..inputs.lists import list_output

    saved = _core.load_model(model)
    calibrator, lists = saved.model, quality or []
    if not isinstance(calibrator, _core.Calibrator):
        raise ValueError(f"{model} is a {saved.estimator} model; rescore needs one from 'fit calibrator'")
    reading = ScoreReading(score_column, trial_keys, skip_missing, read_options)
    system_names, quality_names = names_of(saved)
    systems = [(path, reading) for path in scores]
    if len(scores) == 1 and len(system_names) > 1 and score_column is None:
        systems = [(scores[0], replace(reading, score_column=name)) for name in system_names]
    fitted_on = calibrator.systems, calibrator.columns - calibrator.systems
    if fitted_on != (len(systems), 2 * len(lists)):
        raise ValueError(
            f"{model} was fitted on {fitted_on[0]} score file(s) and {fitted_on[1] / 2:g} --quality file(s), "
            f"which give two columns each, but is given {len(scores)} and {len(lists)}"
        )
    system_order = _order_of(_names_of([path for path, _ in systems]), system_names)
    quality_order = _order_of(_quality_names(lists), quality_names)
    with list_output(output) as file, working(threads) as execution:
        with systems[0][1].open(scores[0]) as first:
            trials = _core.read_unlabelled_scores(first, reading.kaldi_keys, execution)
        warn_all(trials.warnings)
        table, side, kept = _features(trials, systems[1:], lists, reading, execution)
        ratios, gathered = np.full(len(kept), np.nan), _core.Warnings()
        ratios[kept] = calibrator.transform(
            table.take(system_order, 1), side.take(quality_order, 1), bounded, execution, gathered
        )
        gathered.name_rows(lambda row: f"the trial {trials.name_of(int(np.flatnonzero(kept)[row]))!r}")
        warn_all(gathered.messages())
        heading = "bounded_" * bounded + "log10_" * log10 + "score"
        writer = _core.ScoreWriter(file, delimiter, heading, 1 / np.log(10) if log10 else 1)
        writer.write_scores(trials, ratios, execution)
