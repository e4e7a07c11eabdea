"""`diarize` and its command, from embeddings and Kaldi's segments to RTTM that pyannote reads."""

from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

import lingauss
from identity_support import (
    both_estimators,
    fitted,
    hide,
    new_rows,
    real_data,
    refuse,
    succeed,
    write_archive,
)

COLUMNS, TURN = 24, 5
COMMAND = "diarize model data.ark --segments segments -o found.rttm"


def conversation(speakers, turns, seed=1):
    X, y = new_rows(speakers, turns * TURN, COLUMNS, seed)
    order = np.argsort(np.arange(len(X)) % (turns * TURN) // TURN, kind="stable")
    return X[order], y[order]


def error_rate(reference, hypothesis, **options):
    util = pytest.importorskip("pyannote.database.util")
    metric = pytest.importorskip("pyannote.metrics.diarization").DiarizationErrorRate(**options)
    found = util.load_rttm(hypothesis)
    for recording, turns in util.load_rttm(reference).items():
        metric(
            turns, found[recording], uem=(turns.get_timeline() | found[recording].get_timeline()).support()
        )
    return abs(metric)


@pytest.fixture
def recordings(tmp_path, monkeypatch):
    """Windows of 1.5 s every 0.5 s, of two and three speakers. Returns the lines of their segments."""
    monkeypatch.chdir(tmp_path)
    fitted(columns=COLUMNS).save("model")
    rows = {"call": conversation(2, 2)[0], "talk": conversation(3, 2, seed=2)[0]}
    lines = [f"{name}-{t} {name} {t / 2} {t / 2 + 1.5}" for name, X in rows.items() for t in range(len(X))]
    write_archive("data.ark", [line.split()[0] for line in lines], np.vstack(list(rows.values())))
    Path("segments").write_text("\n".join(lines))
    return lines


def diarized(flags=""):
    succeed(f"{COMMAND} {flags}")
    return Path("found.rttm").read_text()


def speakers_in(rttm):
    found = {}
    for line in rttm.splitlines():
        found.setdefault(line.split()[1], set()).add(line.split()[7])
    return {name: len(speakers) for name, speakers in found.items()}


@both_estimators
@pytest.mark.parametrize(("speakers", "turns"), [(1, 6), (2, 1), (2, 20), (7, 10)])
def test_speakers_are_found_with_no_option(kind, speakers, turns):
    X, y = conversation(speakers, turns)
    assert_array_equal(fitted(kind, COLUMNS).diarize(X), y)


@pytest.mark.parametrize("windows", [8, 12, 18])
def test_overlapping_windows_of_a_short_recording_are_few_observations(windows):
    width, overlap, random = 64, 6, np.random.default_rng(0)
    y = np.repeat(np.arange(600), 5)
    model = lingauss.JointBayesian().fit(
        random.normal(size=(600, width))[y] + random.normal(size=(3000, width)), y
    )

    def turn():
        noise = random.normal(size=(windows + overlap - 1, width)) / np.sqrt(overlap)
        return random.normal(size=width) + sliding_window_view(noise, overlap, axis=0).sum(axis=2)

    assert [model.diarize(turn()).max() for _ in range(20)] == [0] * 20
    found = np.array([model.diarize(np.vstack([turn(), turn()])) for _ in range(200)])
    # Two turns this short pass for one up to once in 100 times.
    assert (found == np.repeat([0, 1], windows)).all(axis=1).mean() >= 0.97


def test_a_row_with_nothing_observed_takes_its_neighbours_speaker():
    X, y = conversation(3, 4)
    X = hide(X, 0.15)
    X[7] = np.nan
    with pytest.warns(UserWarning, match="row 7 has nothing observed"):
        assert_array_equal(fitted(columns=COLUMNS).diarize(X), y)


def test_a_given_start_is_refined_with_and_without_the_hmm():
    X, y = conversation(3, 4)
    start = np.array(list("abc"))[y]
    start[::7] = "a"
    for loop in (0, 0.9):
        assert_array_equal(fitted(columns=COLUMNS).diarize(X, initial=start, loop_probability=loop), y)
    assert fitted(columns=COLUMNS).diarize(X, initial=np.zeros(len(X))).max() == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"n_speakers": 11}, "only 10 rows"),
        ({"n_speakers": 3, "max_speakers": 2}, "outside the range"),
        ({"min_speakers": 3, "max_speakers": 2}, "max_speakers"),
        ({"acoustic_scale": 0}, "above 0"),
        ({"speaker_regularization": "high"}, "'auto' or a number"),
        ({"loop_probability": 1}, "below 1"),
        ({"initial": [0, 1]}, "10 rows but 2 labels"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        fitted(columns=COLUMNS).diarize(conversation(2, 1)[0], **options)


def test_pyannote_reads_the_turns_cut_at_the_windows_midpoints(recordings):
    succeed(COMMAND)
    assert (
        Path("found.rttm")
        .read_text()
        .startswith(
            "SPEAKER call 1 0.000 3.000 <NA> <NA> speaker1 <NA> <NA>\n"
            "SPEAKER call 1 3.000 2.500 <NA> <NA> speaker2 <NA> <NA>\n"
        )
    )
    with Path("true.rttm").open("w") as truth:
        for name, speakers in (("call", 2), ("talk", 3)):
            edges = [0, *(2.5 * np.arange(1, 2 * speakers) + 0.5), 5 * speakers + 1]
            for turn, length in enumerate(np.diff(edges)):
                print(
                    "SPEAKER",
                    name,
                    1,
                    edges[turn],
                    length,
                    "<NA> <NA>",
                    turn % speakers,
                    "<NA> <NA>",
                    file=truth,
                )
    assert error_rate("true.rttm", "found.rttm") == 0


def test_segments_may_be_unsorted_and_saved_on_windows(recordings):
    clean = diarized("--threads 1")
    shuffled = np.random.default_rng(0).permutation(recordings)
    Path("segments").write_text(
        "\r\n\r\n".join(line.replace(" ", "\t") + " 1" for line in shuffled), "utf-8-sig"
    )
    assert diarized("--threads 2") == clean


def test_the_turns_keep_their_segments_channel(recordings):
    plain = diarized()
    on_zero = plain.replace("call 1 ", "call 0 ").replace("talk 1 ", "talk 0 ")
    assert diarized("--channel 0") == on_zero
    Path("segments").write_text("\n".join(f"{line} 0" for line in recordings))
    assert diarized() == on_zero
    assert diarized("--channel 1") == plain


def test_two_channels_may_speak_at_once(recordings):
    turn, step = np.divmod(np.arange(20), TURN)
    starts = turn // 2 * TURN + step
    Path("segments").write_text(
        "".join(f"call-{t} call {starts[t]} {starts[t] + 1} {'AB'[turn[t] % 2]}\n" for t in range(20))
    )
    assert diarized() == (
        "SPEAKER call A 0.000 10.000 <NA> <NA> speaker1 <NA> <NA>\n"
        "SPEAKER call B 0.000 10.000 <NA> <NA> speaker2 <NA> <NA>\n"
    )


def test_known_counts_of_speakers(recordings):
    assert speakers_in(diarized()) == {"call": 2, "talk": 3}
    assert speakers_in(diarized("--max-speakers 2")) == {"call": 2, "talk": 2}
    crowded = succeed(f"{COMMAND} --speakers 25")
    assert speakers_in(Path("found.rttm").read_text()) == {"call": 20, "talk": 25}
    assert "1 recording ('call')" in crowded.err
    Path("counts").write_text("talk 1\ncall 3\n")
    assert speakers_in(diarized("--reco2num-spk counts")) == {"call": 3, "talk": 1}
    refuse(f"{COMMAND} --reco2num-spk counts --speakers 2", "not both", status=2)
    refuse(f"{COMMAND} --reco2num-spk counts --max-speakers 2", "'call'", "--max-speakers")


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        ("call 2", "segments, line 21: the recording 'talk' has no count in counts"),
        ("call 2\ntalk 3\n\nshow 2", "counts, line 4: segments has no recording 'show'"),
        ("call 2\ntalk 2.5", "counts, line 2: the count is '2.5'"),
        ("call 2\ncall 2", "counts, line 2: the recording 'call' is there twice"),
        ("call,2", "counts, line 1 has 1 field"),
    ],
)
def test_a_bad_count_is_refused_with_its_line(recordings, counts, words):
    Path("counts").write_text(counts)
    refuse(f"{COMMAND} --reco2num-spk counts", words)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("other call 1 2", "no vector has the key 'other'. --skip-missing"),
        ("call-0 call 1 2", "the key 'call-0' is there twice"),
        ("call-2 call 2 1", "the end, 1, is before the start, 2"),
        ("call-2 call 1,5 2", "the start is '1,5'"),
        ("call-2 call -1 2", "the start is '-1'"),
        ("call-2 call 1 nan", "the end is 'nan'"),
        ("call-2 1 2", "3 fields"),
        ("call-2 call 1 2 Alice", "the channel is 'Alice'"),
    ],
)
def test_a_bad_segment_is_refused_with_its_line(recordings, line, words):
    Path("segments").write_text("\n".join([*recordings[:2], line, *recordings[3:]]))
    refuse(COMMAND, "segments, line 3", words)
    assert not Path("found.rttm").exists()


def test_what_does_not_pair_up_is_counted(recordings):
    Path("segments").write_text("\n".join([*recordings[:20], "other call 1 2"]))
    result = succeed(f"{COMMAND} --skip-missing")
    assert speakers_in(Path("found.rttm").read_text()) == {"call": 2}
    assert "1 segment ('other') without a vector" in result.err
    assert "30 vectors ('talk-0'" in result.err


def test_a_real_meeting(tmp_path, monkeypatch):
    data = real_data("kaldi/vbx")
    monkeypatch.chdir(tmp_path)
    succeed(f"import pyannote {data} -o model")
    succeed(f"diarize model {data}/ES2005a.ark --segments {data}/ES2005a.seg -o found.rttm")
    ours, theirs = (
        error_rate(data / "ES2005a.reference.rttm", turns, collar=0.5, skip_overlap=True)
        for turns in ("found.rttm", data / "ES2005a.vbx.rttm")
    )
    assert ours <= theirs


def test_pyannotes_start_and_settings_give_its_speakers():
    run = np.load(real_data("pyannote/dialogue.npz"))
    labels = lingauss.import_pyannote(real_data("pyannote")).diarize(
        run["X"],
        initial=run["ahc_labels"],
        acoustic_scale=0.07,
        speaker_regularization=0.8,
        loop_probability=0,
    )
    assert adjusted_rand_score(run["q_final"].argmax(1), labels) == 1
