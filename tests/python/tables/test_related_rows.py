"""The imputer on rows that share a group or a time, in memory, from files and on Dask."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import lingauss
from lingauss import Imputer
from lingauss.cli import run

MEASURED = ["weight", "pulse"]


def visits(patients=60, each=5, spread=3.0):
    """The true rows in no order, and the same with gaps."""
    random = np.random.default_rng(0)
    who = random.permutation(np.repeat(np.arange(patients), each))
    truth = pd.DataFrame(
        spread * random.normal(size=(patients, 2))[who] + random.normal(size=(len(who), 2)), columns=MEASURED
    )
    truth["sex"] = random.choice(["f", "m"], patients)[who]
    truth["height"] = random.normal(170, 9, patients)[who]
    names = [f"patient{k}" for k in who]
    return truth.assign(patient=names), truth.mask(random.random(truth.shape) < 0.25).assign(patient=names)


def curves(stations=1, length=240):
    """Smooth, at uneven hours, with outages."""
    random, parts = np.random.default_rng(1), []
    for station in range(stations):
        hours = np.cumsum(random.integers(1, 4, length))
        phase = hours / 25 + 2 * station
        times = pd.Timestamp("2024-03-01") + pd.to_timedelta(hours, "h")
        parts.append(pd.DataFrame({"a": np.sin(phase), "b": np.exp(np.cos(1.7 * phase)), "at": times}))
    truth = pd.concat(parts, ignore_index=True)
    if stations > 1:
        truth["station"] = np.repeat([f"station{k}" for k in range(stations)], length)
    table, place = truth.copy(), np.arange(len(truth)) % length
    table.loc[(place % 40 > 30) & (place % 40 < 37), "a"] = np.nan
    table.loc[place % 23 == 11, ["a", "b"]] = np.nan
    return truth, table


def error(filled, truth, columns):
    return np.sqrt(((filled[columns] - truth[columns]) ** 2).sum().to_numpy())


TRUTH, TABLE = visits()


@pytest.fixture(scope="module")
def grouped():
    return Imputer().fit(TABLE)


def test_groups_are_found_and_lower_the_error(grouped):
    chosen, alone = grouped.selection_, Imputer(groups=None).fit(TABLE)
    assert (chosen.groups, chosen.time, chosen.constant_columns) == ("patient", None, ["sex", "height"])
    assert chosen.group_gain > 0.4 and alone.selection_.groups is None
    filled = grouped.transform(TABLE)
    assert (error(filled, TRUTH, MEASURED) < 0.6 * error(alone.transform(TABLE), TRUTH, MEASURED)).all()
    low, high = (end[MEASURED] for end in grouped.interval(TABLE))
    is_inside = (low <= TRUTH[MEASURED]) & (TRUTH[MEASURED] <= high)
    assert 0.88 < is_inside.to_numpy()[TABLE[MEASURED].isna()].mean() < 1


def test_a_constant_column_is_copied_and_has_one_value_where_a_group_lacks_it(grouped):
    table, is_first = TABLE.copy(), TABLE.patient == "patient0"
    table.loc[is_first, ["sex", "height"]] = np.nan
    is_known = table.groupby("patient")[["sex", "height"]].transform("count").min(axis=1) > 0
    for copy in [grouped.transform(table), *grouped.sample_missing(table, 2, random_state=0)]:
        assert_frame_equal(copy.loc[is_known, ["sex", "height"]], TRUTH.loc[is_known, ["sex", "height"]])
        assert len(copy.loc[is_first, ["sex", "height"]].drop_duplicates()) == 1


def test_draws_share_their_groups_mean(grouped):
    table = TABLE[TABLE.patient == "patient0"].assign(weight=np.nan)
    draws = np.array([copy.weight for copy in grouped.sample_missing(table, 100, random_state=0)])
    assert 0.7 < draws.var(axis=1, ddof=1).mean() < 1.4
    assert 5 < draws.mean(axis=1).var() < 14


def test_the_order_of_rows_and_the_names_of_groups_do_not_matter(grouped):
    renamed = TABLE.assign(patient=TABLE.patient + " again")[::-1]
    assert_allclose(grouped.transform(renamed)[MEASURED][::-1], grouped.transform(TABLE)[MEASURED], atol=1e-6)


@pytest.mark.parametrize("patients", [30, 60])
def test_a_saved_model_names_no_group_and_gives_its_fills(patients, tmp_path):
    table = visits(patients)[1]
    model = Imputer().fit(table)
    model.save(tmp_path / "model")
    assert model.selection_.groups == "patient"
    assert b"patient1" not in (tmp_path / "model").read_bytes()
    for again in (lingauss.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_frame_equal(again.transform(table), model.transform(table))


def test_a_column_of_groups_that_has_gaps_is_still_filled():
    table = visits(30)[1][[*MEASURED, "patient"]]
    table.loc[:2, "patient"] = None
    assert Imputer().fit_transform(table).notna().all(axis=None)


def test_a_blank_among_groups_with_constants_puts_none_of_them_in_the_model(tmp_path):
    table = visits(30)[1]
    table.loc[:2, "patient"] = None
    with pytest.warns(UserWarning, match="'patient' names the rows' groups, so its own gaps stay"):
        model = Imputer().fit(table)
    model.save(tmp_path / "model")
    assert b"patient1" not in (tmp_path / "model").read_bytes()
    assert model.transform(table).isna().sum().to_dict() == dict.fromkeys(table, 0) | {"patient": 3}


def test_keys_that_say_nothing_change_no_fill():
    table = visits(spread=0)[1][[*MEASURED, "patient"]].assign(at=pd.date_range("2024", periods=300))
    model = Imputer().fit(table)
    assert (model.selection_.groups, model.selection_.time) == (None, None)
    assert_frame_equal(model.transform(table)[MEASURED], Imputer().fit_transform(table[MEASURED]))


def test_numbers_mark_groups_where_they_are_named():
    array = np.column_stack([TABLE[MEASURED], TABLE.patient.str[7:].astype(float)])
    model = Imputer(groups=2).fit(array)
    assert model.selection_.groups == "2"
    assert (model.transform(array)[:, 2] == array[:, 2]).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": "doctor"}, "groups.* names 'doctor', which is not among the columns"),
        ({"time": "patient"}, "'patient', which holds neither numbers nor dates"),
        ({"time": "height", "groups": "height"}, "name the same column"),
        ({"groups": ["patient"]}, "not among the columns"),
    ],
)
def test_a_wrong_key_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        Imputer(**options).fit(TABLE)


@pytest.mark.parametrize("stations", [1, 3])
def test_smooth_series_beat_linear_interpolation(stations):
    truth, table = curves(stations)
    model = Imputer().fit(shuffled := table.sample(frac=1, random_state=0))
    assert (model.selection_.time, model.selection_.groups) == ("at", "station" if stations > 1 else None)
    lines = table.set_index("at")[["a", "b"]].groupby(np.arange(len(table)) // 240)
    linear = pd.concat(part.interpolate("time") for _, part in lines).reset_index()
    found = error(model.transform(shuffled).sort_index(), truth, ["a", "b"])
    assert (found < 0.5 * error(linear, truth, ["a", "b"])).all()


def test_every_spelling_of_a_time_gives_the_same_fills():
    table = curves()[1]
    numbers, times = table[["a", "b"]], table["at"]
    expected = Imputer().fit_transform(table)[["a", "b"]]
    for other, options, name in [
        (table.set_index("at"), {}, "at"),
        (numbers.assign(at=times.dt.tz_localize("UTC").dt.tz_convert("America/New_York")), {}, "at"),
        (numbers.assign(at=times.dt.strftime("%m/%d/%Y %I:%M %p")), {"groups": None}, "at"),
        (numbers.assign(day=times.dt.date, hour=times.dt.time), {}, "day + hour"),
    ]:
        model = Imputer(**options).fit(other)
        assert model.selection_.time == name
        assert_allclose(model.transform(other)[["a", "b"]], expected, atol=1e-9)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_line_gives_the_fills_of_the_call_in_memory(suffix, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("lingauss._data.text.grid.TEXT_CELLS_AT_ONCE", 700)
    table = curves(3, 120)[1].sample(frac=1, random_state=0, ignore_index=True).round({"a": 9, "b": 9})
    getattr(table, f"to_{suffix}")(f"in.{suffix}", index=False)
    assert run(f"fill in.{suffix} -o out.parquet --save model --report page.html".split()) == 0
    for said in (capsys.readouterr().err, (tmp_path / "page.html").read_text()):
        assert "ows with the same" in said and "ows near each other in" in said
    model = Imputer().fit(table)
    assert_allclose(pd.read_parquet("out.parquet")[["a", "b"]], model.transform(table)[["a", "b"]], atol=1e-7)
    assert run(f"impute model in.{suffix} -o draws.parquet --draws 2".split()) == 0
    second = pd.read_parquet("draws.parquet").query("draw == 2")[["a", "b"]]
    assert_allclose(second, model.sample_missing(table, 2, random_state=0)[1][["a", "b"]], atol=1e-7)


def test_a_file_without_the_groups_is_filled_row_by_row_with_a_warning(
    grouped, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    grouped.save("model")
    TABLE.drop(columns="patient").to_csv("in.csv", index=False)
    assert run(["impute", "model", "in.csv", "-o", "out.csv"]) == 0
    assert "lacks 'patient'" in capsys.readouterr().err
    assert pd.read_csv("out.csv").notna().all(axis=None)


def test_dask_gives_the_fills_of_the_call_in_memory(grouped):
    import dask
    import dask.dataframe as dd

    from lingauss import distributed

    with dask.config.set(scheduler="synchronous"):
        parts = dd.from_pandas(TABLE, npartitions=3)
        filled, deviations = dask.compute(*distributed.impute(distributed.fit(Imputer(), parts), parts, True))
    for found, expected in zip((filled, deviations), grouped.impute(TABLE, True), strict=True):
        assert_allclose(found[[*MEASURED, "height"]], expected[[*MEASURED, "height"]], atol=1e-6)
