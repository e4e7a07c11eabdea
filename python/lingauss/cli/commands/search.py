"""The commands that take a model to other people: search and adapt."""

import math
from dataclasses import replace
from typing import Annotated, Any

import typer

from ..._data import ReadOptions
from .._console import Data, Model, ModelOutput, Threads, warn_all, working
from ..flags.sessions import SessionColumn, SessionFile, Sessions
from ..flags.settings import setting, setting_option
from ..flags.tables import reads_data
from .fit import SkipMissing
from .score import delimiter_of


@reads_data
def search(
    model: Model,
    gallery: Annotated[
        list[str], typer.Option(metavar="DATA", help="Known samples, or a saved gallery. May repeat.")
    ],
    probes: Annotated[list[str], typer.Option(metavar="DATA", help="The samples to identify. May repeat.")],
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="FILE", help="'probe match score' lines, or a .csv table."),
    ],
    read_options: ReadOptions,
    gallery_labels: Annotated[
        str | None, typer.Option(metavar="FILE", help="Labels of the gallery's rows.")
    ] = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The gallery's column of labels.")
    ] = None,
    sessions: SessionFile = None,
    session_column: SessionColumn = None,
    cohort: Annotated[
        list[str] | None,
        typer.Option(metavar="DATA", help="Normalise scores against these rows. May repeat."),
    ] = None,
    cohort_nearest: Annotated[
        int, typer.Option(min=2, max=2**31 - 1, metavar="N", help="The highest cohort scores to use.")
    ] = 300,
    k: Annotated[int, typer.Option("-k", min=1, max=2**31 - 1, help="Matches for each probe.")] = 10,
    threshold: Annotated[
        float | None, typer.Option(metavar="T", help="Leave out lower matches; a probe with none is unknown.")
    ] = None,
    save_gallery: Annotated[
        str | None, typer.Option(metavar="FILE", help="Keep the gallery for next time.")
    ] = None,
    skip_missing: SkipMissing = False,
    threads: Threads = None,
) -> None:
    """Find each probe's best matches in a gallery."""
    delimiter, of_sessions = delimiter_of(output), Sessions(sessions, session_column)
    from ... import _core
    from ..inputs.all_rows import AllRows
    from ..inputs.gallery import read_gallery
    from ..inputs.lists import list_output
    from ..inputs.rows import LabelledBlocks, Labelling, naming_rows, source_for

    saved = _core.load_model(model)
    with list_output(output) as file, working(threads) as execution:
        if _core.is_gallery_file(gallery[0]):
            if len(gallery) > 1 or gallery_labels or label_column or of_sessions:
                raise typer.BadParameter(
                    "a saved gallery comes alone, with its own labels", param_hint="--gallery"
                )
            known, _ = _core.load_gallery(gallery[0], saved.verifier())
        else:
            options = replace(read_options, label_column=label_column, allow_unlabelled=True)
            labelling = Labelling(gallery_labels, None, skip_missing)
            known = read_gallery(saved, gallery, options, labelling, of_sessions, execution)
        if cohort:
            members = AllRows(source_for(saved, cohort, read_options).blocks())
            with members.named() as of_cohort:
                known.normalize_against(members.values, cohort_nearest, execution, of_cohort)
        writer = _core.ScoreWriter(file, delimiter, "normalized_score" if known.is_normalized else "score", 1)
        gathered = _core.Warnings()
        for block, _ in LabelledBlocks(source_for(saved, probes, read_options), Labelling()):
            with naming_rows(block):
                matches = known.search(block.values, k, threshold, execution, gathered)
            gathered.name_rows(block.place_of)
            writer.write_matches(block.keys, known, matches)
        warn_all(gathered.messages(saved.columns))
        if save_gallery is not None:
            _core.save_gallery(known, save_gallery, saved.columns)


@reads_data
def adapt(
    model: Model,
    data: Data,
    output: ModelOutput,
    read_options: ReadOptions,
    within_share: Annotated[
        str,
        setting_option(
            "Of all the excess variance, what goes to W, as in Kaldi. With auto, a channel's alone."
        ),
    ] = "auto",
    between_share: Annotated[
        str, setting_option("What goes to B. If only one share is a number, the other is Kaldi's 0.3 or 0.7.")
    ] = "auto",
    threads: Threads = None,
) -> None:
    """Adapt a model to a new domain, from unlabelled vectors."""
    shares = setting("--within-share", within_share), setting("--between-share", between_share)
    if not all(share is None or 0 <= share < math.inf for share in shares):
        raise typer.BadParameter("a share must be finite, and cannot be negative")
    from ... import _core
    from ..._bridge import fitting
    from ..inputs.rows import TrainingBlocks, source_for

    saved = _core.load_model(model)
    blocks = TrainingBlocks(source_for(saved, data, read_options, single_pass=False), None)
    verifier = saved.verifier()
    with working(threads) as execution, blocks.naming_rows():
        adapted: Any = verifier.adapt(_core.Dataset.stream(blocks), *shares, execution)
    fitting.with_model(saved, adapted.model if saved.estimator == "JointBayesian" else adapted).save(output)
