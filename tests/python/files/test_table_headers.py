"""Which rows and columns of a file are its table: nothing is dropped or fitted without a word."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lingauss._data import ReadOptions, Source

nan = np.nan


@pytest.fixture
def read(tmp_path):
    def read(lines, **options):
        path = tmp_path / "t.csv"
        path.write_text(lines if isinstance(lines, str) else "\n".join(lines) + "\n")
        source = Source([str(path)], ReadOptions(**options))
        blocks = list(source.blocks())
        keys = [key for block in blocks for key in block.keys.tolist()]
        return source.columns, keys, np.concatenate([block.values for block in blocks])

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        yield read


def lines_of(values):
    return [",".join(map(str, row)) for row in values.tolist()]


def samples(kind, columns, rows=30):
    random = np.random.default_rng(columns)
    return {
        "levels": lambda: (20 + random.normal(size=(rows, columns))).round(2),
        "spectra": lambda: random.random((rows, columns)).cumsum(1).round(3),
        "counts": lambda: random.integers(0, 50, (rows, columns)),
        "growing counts": lambda: random.integers(1, 3000, (rows, columns)).cumsum(1),
    }[kind]()


@pytest.mark.parametrize("kind", ["levels", "spectra", "counts", "growing counts"])
@pytest.mark.parametrize("header", ["2019,2020", "2000,2005,2010,2012", "400,402,404", "0,1,2"])
def test_years_and_even_steps_are_not_taken_for_a_sample(read, kind, header):
    values = samples(kind, header.count(",") + 1, rows=12)
    if kind == "counts" and header == "0,1,2":
        values += 100
    with pytest.raises(ValueError, match="row 1 could be names or data; add --header or --no-header"):
        read([header, *lines_of(values)])
    columns, _, found = read([header, *lines_of(values)], header=True)
    assert columns == header.split(",")
    assert_array_equal(found, values)


@pytest.mark.parametrize("kind", ["levels", "spectra", "counts"])
@pytest.mark.parametrize("header", ["254,280,450", "450,254,280", "632.8,532.1,1064.2", "1017,988"])
def test_wavelengths_and_sample_numbers_are_not_either(read, kind, header):
    with pytest.raises(ValueError, match="add --header or --no-header"):
        read([header, *lines_of(samples(kind, header.count(",") + 1))])


def test_a_rising_row_among_others_like_it_gets_a_word(read):
    values = np.random.default_rng(0).integers(0, 1000, (30, 3))
    with pytest.warns(UserWarning, match="row 1 is read as a sample; add --header"):
        read(["254,280,450", *lines_of(values)])
    assert len(read(["254,280,450", *lines_of(values)], header=False)[2]) == 31


def test_an_empty_corner_above_names_is_a_header(read):
    assert read([",254,280", "s1,1.5,2", "s2,3,4"])[:2] == (["254", "280"], ["s1", "s2"])
    with pytest.raises(ValueError, match="add --header"):
        read([",254,280", "0,300,2", "1,3,400"])


def test_ordinary_tables_without_a_header_are_seldom_stopped(read):
    random, stopped = np.random.default_rng(0), 0
    for _ in range(200):
        values = random.normal(size=(40, random.integers(2, 12))).round(3)
        try:
            assert_array_equal(read(lines_of(values))[2], values)
        except ValueError:
            stopped += 1
    assert stopped <= 2


@pytest.mark.parametrize("first", ["s1,1,2,", "s1,1,,", "s1,,,", "#1,1,2,", "s1,,,\n"])
def test_first_rows_that_end_in_gaps_are_samples(read, first):
    lines = [first, "s2,1.5,2,", "s3,2,3.9,3.1", "s4,3,6.2,4", "s5,4.1,8,5.2"]
    assert read(lines, header=False, key_column="1")[1] == [first[:2], "s2", "s3", "s4", "s5"]
    with pytest.raises(ValueError, match="add --header or --no-header"):
        read(lines, key_column="1")


@pytest.mark.parametrize("first", ["n.d.,3", "k,1,2", "n.d.,<0.5,3.2"])
def test_a_first_sample_with_words_in_it_is_not_taken_for_names(read, first):
    below = {"n.d.,3": "4,5", "k,1,2": "l,3,4", "n.d.,<0.5,3.2": "4,5,6"}[first]
    with pytest.raises(ValueError, match="add --header or --no-header"):
        read([first, below, below], key_column="1")


@pytest.mark.parametrize(
    ("title", "rows", "skip"),
    [("Batch 12", "row 1 is", range(1, 2)), ("Date,2024\nRun,4\nBy,me\n", "rows 1-3 are", range(1, 4))],
)
@pytest.mark.parametrize("header", ["a,b,c,d", "400,402,404,406"])
def test_a_title_is_left_out_with_a_word(read, title, rows, skip, header):
    lines, options = [title, header, "1.5,2,3,1", "4,5.5,6,2"], {"header": header[0] == "4" or None}
    with pytest.warns(UserWarning, match=f"{rows} taken for a title and left out; --skip-rows"):
        found = read(lines, **options)
    assert found[0] == header.split(",")
    assert_array_equal(found[2], read(lines, skip_rows=[skip], **options)[2])


def test_a_header_that_is_too_short_is_no_title(read):
    with pytest.raises(ValueError, match="row 2 has 4 cells where the table has 2"):
        read(["a,b", "1,5,2,5", "3,1,4,2"])


def test_empty_rows_at_the_end_are_left_out_with_a_word(read):
    with pytest.warns(UserWarning, match=r"empty rows at its end \(3,4\)"):
        assert len(read(["a,b", "1,2", ",", ","])[2]) == 1


SURVEY = [
    "StartDate,ResponseId,Q1,Q2",
    'Start Date,Response ID,"How often, roughly?","How much?\nIn mg"',
    '"{""ImportId"":""startDate""}","{""ImportId"":""id""}","{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"',
    *(f"2024-03-0{i} 10:00,R_{i},{i},{i % 3 or ''}" for i in range(1, 7)),
]


def test_a_surveys_further_headers_are_named_and_skipped(read):
    with pytest.raises(ValueError, match="--skip-rows 2,3.*--ignore-columns StartDate,ResponseId$"):
        read(SURVEY)
    with pytest.raises(ValueError, match="is not a number. If the row is .* add --skip-rows 2,3$"):
        read(SURVEY, selected=["Q*"])
    columns, _, values = read(SURVEY, selected=["Q*"], skip_rows=[range(2, 4)])
    assert (columns, values[:2].tolist(), len(values)) == (["Q1", "Q2"], [[1, 1], [2, 2]], 6)


@pytest.mark.parametrize(
    ("lines", "options", "advice"),
    [
        (
            ["g,a", "x,1", "y,2"],
            {},
            "If it is not a measurement, add --ignore-columns g, or name it in --key-column",
        ),
        (["a,b", "1,2", "?,3", "4,5"], {}, "If it means a gap, add --missing '?'"),
        (["a,b", "1,2", "3,4", "by,me"], {}, "If the row is a further header or a note, add --skip-rows 4"),
        (["a,b", "x,1", "y,2"], {"columns": ["a", "b"]}, "If it means a gap, add --missing x"),
        (
            [",s1,Gene", "p,1,x", "q,2,y"],
            {"transpose": True},
            "If it is not a measurement, add --ignore-columns Gene",
        ),
        ([",s1,s2", "p,1,?", "q,2,3", "r,4,5"], {"transpose": True}, "If it means a gap, add --missing '?'"),
    ],
)
def test_a_word_among_numbers_gets_only_the_advice_that_fits(read, lines, options, advice):
    with pytest.raises(ValueError, match="is not a number") as refusal:
        read(lines, **options)
    assert str(refusal.value).partition("is not a number. ")[2] == advice


@pytest.mark.parametrize("length", [1, 13, 40_000])
def test_lists_inside_a_tab_file_do_not_hide_its_delimiter(read, length):
    lists = [";".join(["1234"] * (length + row % 2)) for row in range(4)]
    lines = [
        "Protein IDs\tEvidence IDs\tLFQ a\tLFQ b",
        *(f"P{i};Q{i}\t{cell}\t{i}.5\t0" for i, cell in enumerate(lists)),
    ]
    columns, keys, values = read(lines, key_column="Protein IDs", selected=["LFQ *"])
    assert (columns, keys[1], values[1].tolist()) == (["LFQ a", "LFQ b"], "P1;Q1", [1.5, 0])


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        ({"selected": ["c", "a*"]}, ["a*", "c"]),
        ({"selected": ["a?"]}, ["a*", "ab"]),
        ({"selected": ["x[1]"]}, ["x[1]"]),
        ({"selected": ["*"], "ignore_columns": ["ab"], "key_column": "c"}, ["a*", "x[1]", "x1"]),
    ],
)
def test_a_name_is_a_glob_only_where_no_column_has_it(read, options, columns):
    assert read(["a*,ab,c,x[1],x1", "1,2,3,4,5"], **options)[0] == columns


def test_a_pattern_that_matches_nothing_is_refused(read):
    with pytest.raises(ValueError, match=r"no column 'lfq \*', which --columns names"):
        read(["LFQ a,b", "1,2"], selected=["lfq *"])


PROTEINS = ["Gene,Protein,s1,Score,s2", "g,P1,1,9,2", "g,P2,3,8,", "h,P3,5,7,6"]


@pytest.mark.parametrize(
    "options",
    [
        {"ignore_columns": ["Gene", "Score", "P3"]},
        {"key_column": "Protein", "selected": ["s?"], "ignore_columns": ["P3"]},
    ],
)
def test_a_transposed_table_may_have_annotations(read, options):
    columns, keys, values = read(PROTEINS, transpose=True, **options)
    assert (columns, keys) == (["P1", "P2"], ["s1", "s2"])
    assert_array_equal(values, [[1, 3], [2, nan]])


def test_a_transposed_tables_units_and_totals_are_named(read):
    with pytest.raises(ValueError, match="row 2 has no name.*--skip-rows 2"):
        read([",s1,s2", ",mg,mg", "p,1,2"], transpose=True)
    with pytest.warns(UserWarning, match="row 3 is named 'Total'.*--skip-rows 3"):
        read([",s1,s2", "p,1,2", "Total,1,2"], transpose=True)


def test_an_unmeasured_column_is_not_its_namesake_in_another_case(read):
    assert_array_equal(read(["CO,a", "1,2"], columns=["Co", "a"], unmeasured=["Co"])[2], [[nan, 2]])
