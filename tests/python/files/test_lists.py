"""Lists of trials and labels, scp ranges and outputs, in the forms that Kaldi's users give."""

import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lingauss
from identity_support import (
    assert_close,
    fitted,
    new_rows,
    read_scores,
    refuse,
    succeed,
    write_archive,
    write_lines,
)
from lingauss import _core

X, Y = new_rows(10)
KEYS = [f"u{i}" for i in range(len(X))]
SCORE = "score model --enroll data.ark --test data.ark"
BY_ROW = "score model --enroll data.npy --test data.npy --trials trials -o scores"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_archive("data.ark", KEYS, X)
    np.save("data.npy", X)
    write_lines("utt2spk", KEYS, Y)
    fitted().save("model")


def assert_scored(pairs):
    assert_close(read_scores("scores"), fitted().score_trials(X, X, pairs))


def gzipped(name):
    Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    Path(name).unlink()
    return f"{name}.gz"


def test_trials_that_fit_both_formats_need_the_flag():
    Path("trials").write_text("\n0 7 1\n1 9 0\n")
    refuse(BY_ROW, "trials, line 2", "--trial-format kaldi", "--trial-format voxceleb")
    succeed(f"{BY_ROW} --trial-format voxceleb")
    assert_scored([(7, 1), (9, 0)])
    succeed(f"{BY_ROW} --trial-format kaldi")
    assert_scored([(0, 7), (1, 9)])
    for command in ("eval scores", "fit calibrator scores -o new"):
        refuse(f"{command} --trials trials", "--trial-format")
        succeed(f"{command} --trials trials --trial-format kaldi")


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("0 7 target\n1 9 0\n", [(0, 7), (1, 9)]),
        ("0 7\n1 9\n", [(0, 7), (1, 9)]),
        ("target 7 1\nimp 9 0\n", [(7, 1), (9, 0)]),
        ("0 7 1\n" * 5000 + "2 9 0\n", [(0, 7)] * 5000 + [(2, 9)]),
        ("0 7 1\n" * 5000 + "1 9 2\n", [(7, 1)] * 5000 + [(9, 2)]),
    ],
    ids=["a word last", "no labels", "a word first", "Kaldi's, late", "VoxCeleb's, late"],
)
def test_one_line_settles_the_format(text, pairs):
    Path("trials").write_text(text)
    succeed(BY_ROW)
    assert_scored(pairs)


def test_a_misspelled_label_does_not_change_the_format():
    Path("trials").write_text("0 7 target\n1 9 targte\n")
    refuse(BY_ROW, "line 2", "'targte' is not a label")


def test_kaldis_keys_are_suggested_only_where_they_would_match():
    Path("trials").write_text("u0 a/b.wav\n")
    with pytest.raises(AssertionError, match="has no key") as refusal:
        succeed(f"{SCORE} --trials trials -o scores")
    assert "--trial-keys" not in str(refusal.value)


@pytest.mark.parametrize("form", ["ark:{}", "ark,t,s,cs:{}", "ark:cat<{}|", "{}.gz", "ark:{}.gz"])
def test_each_list_may_be_a_specifier_or_gzipped(form):
    write_lines("spk2utt", ["a", "b"], [" ".join(KEYS[:15]), " ".join(KEYS[15:])])
    write_lines("counts", KEYS, np.arange(len(X)) + 1)
    Path("trials").write_text("u0 u1 target\nu0 u9 nontarget\n")
    lines = {
        "utt2spk": "fit joint-bayesian data.ark -o out --labels",
        "spk2utt": f"{SCORE} -o out --spk2utt",
        "counts": f"{SCORE} -o out --num-utts",
        "trials": f"{SCORE} -o out --trials",
    }
    for name, line in lines.items():
        Path("out").unlink(missing_ok=True)
        succeed(f"{line} {name}")
        expected = Path("out").read_bytes()
        Path("out").unlink()
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
        succeed(f"{line} {form.format(name)}")
        assert Path("out").read_bytes() == expected
    Path("out.gz").write_bytes(gzip.compress(expected))
    assert (
        succeed(f"eval {form.format('out')} --trials trials").out == succeed("eval out --trials trials").out
    )


def test_a_specifier_keeps_the_lists_encoding_and_name():
    Path("trials").write_text("u0 u1\nu0 José\n", "utf-16")
    refuse(f"{SCORE} --trials ark:{gzipped('trials')} -o out", ": trials.gz, line 2", "'José'")


def test_a_list_of_locations_is_no_list_of_labels():
    refuse("fit joint-bayesian data.ark --labels scp:utt2spk -o out", "ark:FILE")
    refuse("fit joint-bayesian data.ark --labels cat<utt2spk| -o out", "put ark: before it")


def test_kaldis_vectors_and_model_may_be_gzipped():
    with _core.ArchiveWriter("ark,scp,t:text.ark,text.scp") as writer:
        writer.write(_core.Keys(KEYS), X)
    succeed("export kaldi model -o .")
    succeed(f"import kaldi {gzipped('plda')} --plda-norm none -o model")
    succeed(f"score model --enroll {gzipped('text.scp')} --test ark:{gzipped('data.ark')} -o scores")
    assert_close(read_scores("scores"), fitted().score_matrix(X, X).ravel())
    succeed(f"fit verifier {gzipped('text.ark')} --labels utt2spk -o new")
    assert_close(lingauss.load("new").score_matrix(X, X), lingauss.Verifier().fit(X, Y).score_matrix(X, X))


def test_faults_in_a_gzipped_file_name_it():
    Path("cut.ark").write_bytes(Path("data.ark").read_bytes()[:-3])
    refuse(f"fit joint-bayesian {gzipped('cut.ark')} --labels utt2spk -o out", ": cut.ark.gz, key 'u39'")
    Path("labels.gz").write_bytes(gzip.compress(Path("utt2spk").read_bytes())[:-9])
    refuse("fit joint-bayesian data.ark --labels labels.gz -o out", "labels.gz is not a whole gzip file")
    Path("short.ark.gz").write_bytes(gzip.compress(Path("data.ark").read_bytes())[:-4])
    refuse("fit joint-bayesian short.ark.gz --labels utt2spk -o out", "short.ark.gz is not a whole gzip file")


@pytest.mark.parametrize("name", ["scores", "scores.csv"])
def test_scores_are_gzipped_by_their_name(name):
    succeed(f"{SCORE} -o {name}")
    succeed(f"{SCORE} -o {name}.gz")
    assert gzip.decompress(Path(f"{name}.gz").read_bytes()) == Path(name).read_bytes()


def read_scp(*locations):
    write_lines("list.scp", range(len(locations)), locations)
    ((_, values),) = _core.ArchiveReader("list.scp", True)
    return values


@pytest.fixture
def matrix():
    values = X[:5].astype(np.float32)
    Path("m.ark").write_bytes(b"m \0BFM " + struct.pack("<bibi", 4, 5, 4, 6) + values.tobytes())
    return values


def test_a_range_selects_from_a_matrix_or_a_vector(matrix):
    assert_array_equal(read_scp("m.ark:2[3:3]", "m.ark:2[0:0,:]", "m.ark:2[4:7]"), matrix[[3, 0, 4]])
    mixed = read_scp("m.ark:2[1:1,2:4]", "data.ark:3[1:3]", "m.ark:2[2:2,0:2]", "echo [ 1 2 3 4 ] |[1:3]")
    assert_array_equal(mixed, [matrix[1, 2:5], X[0, 1:4], matrix[2, :3], [2, 3, 4]])


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("5:5", "outside its 5 rows"),
        ("4:8", "outside its 5 rows"),
        ("0:0,0:6", "outside its 6 columns"),
        ("1:2", "matrix of 2 rows"),
        ("2:1", "not first:last"),
        ("-1:1", "not first:last"),
    ],
)
def test_a_bad_range_names_its_line(matrix, part, message):
    with pytest.raises(ValueError, match=f"line 2.*{message}"):
        read_scp("m.ark:2[0:0]", f"m.ark:2[{part}]")


@pytest.mark.parametrize("target", ["ark:x.ark", "ark,t:-", "ark,scp:x.ark,x.scp", "scp:x", "|gzip>x.gz"])
def test_no_output_is_named_after_a_specifier(target):
    succeed(f"{SCORE} -o scores")
    succeed("fit verifier data.ark --labels utt2spk --compatible-with pyannote -o chain")
    before = set(Path().iterdir())
    for line in (
        f"{SCORE} -o",
        "search model --gallery data.ark --probes data.ark -o",
        "search model --gallery data.ark --probes data.ark -o found --save-gallery",
        "fit joint-bayesian data.ark --labels utt2spk -o",
        "adapt model data.ark -o",
        "eval scores --same-key --report",
        "export kaldi model -o",
        "export pyannote chain -o",
    ):
        refuse(f"{line} {target}", "cannot write")
    assert set(Path().iterdir()) == before


def test_passing_over_damage_says_that_the_rest_is_lost():
    Path("bad.ark").write_text("a [ 1 2 3 4 5 6 ]\nb [ 1 x ]\nc [ 1 2 3 4 5 6 ]\n")
    assert "entries after it" in succeed("score model --enroll ark,p:bad.ark --test data.ark -o out").err


def test_search_names_probes_of_zeros_and_of_gaps():
    fitted(columns=8).save("model")
    rows = new_rows(3, 1, columns=8)[0]
    write_archive("data.ark", "xyz", rows)
    write_archive("probes.ark", ["a", "padding", "blank"], rows * [[1], [0], [np.nan]])
    said = succeed("search model --gallery data.ark --probes probes.ark -o found").err
    assert "probes.ark: the key 'padding'" in said
    assert "probes.ark: the key 'blank'" in said
    assert Path("found").read_text().splitlines()[-1].startswith("blank <unknown>")
