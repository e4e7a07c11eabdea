"""The commands that find who is who without labels: cluster and diarize."""

from contextlib import nullcontext
from typing import Annotated, Any

import typer

from ..._data import ReadOptions
from .._console import Data, Model, Threads, note, working
from ..flags.settings import setting, setting_option
from ..flags.tables import reads_data
from .score import delimiter_of

_MOST = 2**31 - 1


def _count_option(*flags: str, help: str) -> Any:
    return typer.Option(*flags, min=1, max=_MOST, metavar="N", help=help)


@reads_data
def cluster(
    model: Model,
    data: Data,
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
    threads: Threads = None,
) -> None:
    """Group unlabelled samples into identities."""
    if clusters is not None and threshold is not None:
        raise typer.BadParameter("give it or --threshold, not both", param_hint="--clusters")
    delimiter = delimiter_of(output, "clusters")
    from ... import _core
    from ..inputs.all_rows import AllRows
    from ..inputs.lists import list_output
    from ..inputs.rows import source_for

    saved = _core.load_model(model)
    verifier = saved.verifier()
    with list_output(output) as file, working(threads) as execution:
        rows = AllRows(source_for(saved, data, read_options))
        with rows.named() as gathered:
            found = _core.cluster(verifier, rows.values, clusters, threshold, True, execution, gathered)
        _core.write_clusters(file, rows.keys, found, delimiter)
    note(f"rows: {len(rows.keys):,}, clusters: {found.labels.max() + 1:,}")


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
    with (
        _core.OutputFile(output) as file,
        list_file(segments, read_options) as times,
        nullcontext() if reco2num_spk is None else list_file(reco2num_spk, read_options) as counts,
        working(threads) as execution,
    ):
        rows = AllRows(source_for(saved, data, read_options))
        with rows.named() as gathered:
            recordings = _core.Recordings(times, counts, skip_missing, channel, rows.keys, gathered)
            recordings.write_diarization(file, verifier, rows.values, options, execution, gathered)
