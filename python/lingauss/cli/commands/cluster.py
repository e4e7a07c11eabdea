"""The commands that find who is who without labels: cluster and diarize."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from ..._data import ReadOptions
from ..._data.paths import PARQUET_SUFFIXES, TEXT_SUFFIXES, WORKBOOK_SUFFIXES, is_archive, is_array, suffix_of
from .._console import Data, Model, Seed, Threads, note, warn_all, working
from ..flags.settings import setting, setting_option
from ..flags.tables import reads_data
from ..outputs.kinds import Kind, kind_of
from .score import delimiter_of

_MOST = 2**31 - 1


def _count_option(*flags: str, help: str) -> Any:
    return typer.Option(*flags, min=1, max=_MOST, metavar="N", help=help)


def _split_off_model(paths: list[str]) -> tuple[str | None, list[str]]:
    """What is neither a model's file nor named as data is taken for a model, whose reader says what is wrong."""
    first, *rest = paths
    is_model = Path(first).is_file() and kind_of(first) == Kind.model
    if is_model and not rest:
        raise typer.BadParameter("give the data to cluster after the model")
    return (first, rest) if is_model or (rest and not _is_named_as_data(first)) else (None, paths)


def _is_named_as_data(path: str) -> bool:
    has_suffix = suffix_of(path) in (*TEXT_SUFFIXES, *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES, ".bed")
    return has_suffix or is_archive(path) or is_array(path) or Path(path).is_dir()


@reads_data
def cluster(
    data: Annotated[
        list[str],
        typer.Argument(
            metavar="[MODEL] DATA...", help="Without a model, one is learned from the data itself."
        ),
    ],
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="FILE", help="'key cluster strength' lines, or a .csv table."),
    ],
    read_options: ReadOptions,
    clusters: Annotated[
        int | None, _count_option("--clusters", "--n-clusters", help="The number of identities, if known.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="T", show_default="0", help="The log odds that a merge needs; higher gives more clusters."
        ),
    ] = None,
    save: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Without a model: keep the one that is learned.")
    ] = None,
    trust_input: Annotated[
        bool, typer.Option("--trust-input", help="Without a model: as for fit verifier.")
    ] = False,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Group unlabelled samples into identities."""
    if clusters is not None and threshold is not None:
        raise typer.BadParameter("give it or --threshold, not both", param_hint="--clusters")
    model, data = _split_off_model(data)
    if model is None and threshold is not None:
        raise typer.BadParameter("it needs a model, which --save can keep", param_hint="--threshold")
    if model is not None and (save is not None or trust_input):
        raise typer.BadParameter(
            "it is for clustering without a model", param_hint="--save" if save else "--trust-input"
        )
    delimiter = delimiter_of(output, "clusters")
    from ... import _core
    from ..._bridge.parameters import seed_of
    from ..._bridge.unlabelled import cluster_identities
    from ..._data import Source
    from ..._messages import Message
    from ..inputs.all_rows import AllRows
    from ..inputs.lists import list_output
    from ..inputs.rows import source_for
    from ..inputs.training import reading_of

    with list_output(output) as file, working(threads) as execution:
        if model is not None:
            saved = _core.load_model(model)
            verifier, separation = saved.verifier(), None
            rows = AllRows(source_for(saved, data, read_options).blocks())
            with rows.named() as gathered:
                found = _core.cluster(verifier, rows.values, clusters, threshold, True, execution, gathered)
        else:
            source = Source(data, read_options, single_pass=True)
            rows = AllRows(source.blocks())
            with rows.named() as gathered:
                found, saved, separation = cluster_identities(
                    rows.values,
                    source.columns,
                    execution,
                    gathered,
                    n_clusters=clusters,
                    seed=seed_of(seed),
                    trust_input=trust_input,
                    find_strengths=True,
                    reading=reading_of(source),
                )
            warn_all(
                Message(each).naming_rows(lambda row: rows.name_of(row.number))
                for each in saved.summary.warnings
            )
            if save is not None:
                saved.save(save)
        _core.write_clusters(file, rows.keys, found, delimiter)
    note(f"rows: {len(rows.keys):,}, clusters: {found.labels.max() + 1:,}")
    if separation is not None:
        note(
            f"separation: silhouette {separation.silhouette:.2f}, overlap {separation.overlap:.3f} "
            "(0 is apart, and rows without identities get 1)"
        )


@reads_data
def diarize(
    model: Model,
    data: Data,
    segments: Annotated[
        str, typer.Option(metavar="FILE", help="Kaldi's segments: 'key recording start end [channel]' lines.")
    ],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="FILE", help="The speakers' turns, as RTTM.")
    ],
    read_options: ReadOptions,
    speakers: Annotated[
        int | None, _count_option("--speakers", "--n-speakers", help="In every recording, if known.")
    ] = None,
    reco2num_spk: Annotated[
        str | None, typer.Option("--reco2num-spk", metavar="FILE", help="'recording count' lines.")
    ] = None,
    min_speakers: Annotated[int, _count_option(help="The fewest speakers in a recording.")] = 1,
    max_speakers: Annotated[int | None, _count_option(help="The most speakers in a recording.")] = None,
    acoustic_scale: Annotated[str, setting_option("VBx's Fa.")] = "auto",
    speaker_regularization: Annotated[str, setting_option("VBx's Fb; higher gives fewer speakers.")] = "auto",
    loop_probability: Annotated[str, setting_option("VBx's loopP; 0 leaves out the HMM.")] = "auto",
    directions: Annotated[
        int, _count_option("--directions", "--n-directions", help="The model's leading directions to use.")
    ] = 128,
    gallery: Annotated[
        str | None, typer.Option(metavar="FILE", help="A saved gallery. Speakers in it get their names.")
    ] = None,
    channel: Annotated[
        int | None,
        typer.Option(
            min=0, max=_MOST, metavar="N", show_default="the segments' own, or 1", help="The RTTM's channel."
        ),
    ] = None,
    skip_missing: Annotated[
        bool,
        typer.Option(
            "--skip-missing", help="Leave out segments without a vector, and counts without segments."
        ),
    ] = False,
    threads: Threads = None,
) -> None:
    """Find who speaks when, from embeddings of recordings' windows."""
    if speakers is not None and reco2num_spk is not None:
        raise typer.BadParameter("give it or --reco2num-spk, not both", param_hint="--speakers")
    settings = (
        setting("--acoustic-scale", acoustic_scale),
        setting("--speaker-regularization", speaker_regularization),
        setting("--loop-probability", loop_probability),
    )
    from ... import _core
    from ..inputs.all_rows import AllRows
    from ..inputs.lists import list_file
    from ..inputs.rows import source_for

    options = _core.DiarizationOptions(speakers, min_speakers, max_speakers, *settings, directions)
    saved = _core.load_model(model)
    verifier = saved.verifier()
    enrolled = None if gallery is None else _core.load_gallery(gallery, verifier)[0]
    with (
        _core.OutputFile(output) as file,
        list_file(segments, read_options) as times,
        nullcontext() if reco2num_spk is None else list_file(reco2num_spk, read_options) as counts,
        working(threads) as execution,
    ):
        rows = AllRows(source_for(saved, data, read_options).blocks())
        with rows.named() as gathered:
            recordings = _core.Recordings(times, counts, skip_missing, channel, rows.keys, gathered)
            recordings.write_diarization(file, verifier, rows.values, options, enrolled, execution, gathered)
