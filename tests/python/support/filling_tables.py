"""Tables of mixed types for the imputer's tests."""

import numpy as np
import pandas as pd

MEASURED = ["height", "weight", "age", "group", "size", "smoker"]


def people(count=240, seed=0):
    """Two hidden traits give the numbers, and nearly settle the categories."""
    random = np.random.default_rng(seed)
    build, years = random.normal(size=(2, count))
    noise = 0.1 * random.normal(size=(3, count))
    columns = {
        "name": [f"person {seed}-{row}" for row in range(count)],
        "height": (170 + 8 * (build + noise[0])).round(2),
        "weight": (70 + 9 * (build + 0.5 * years + noise[1])).round(2).astype(np.float32),
        "age": pd.array((45 + 10 * (years + noise[2])).round(), "Int64"),
        "group": np.where(build > 0, "=tall", "short, or so"),
        "size": pd.cut(build, [-9, -0.5, 0.5, 9], labels=["S", "M", "L"]),
        "smoker": pd.array(years > 0, "boolean"),
        "seen": pd.date_range("2020-01-01", periods=count),
    }
    return pd.DataFrame(columns).set_axis(pd.Index(np.arange(count)[::-1] * 2, name="row"))


def with_gaps(table, share=0.1):
    hidden = pd.DataFrame(np.random.default_rng(1).random(table.shape) < share, table.index, table.columns)
    return table.mask(hidden.assign(name=False))


def assert_well_filled(filled, gappy, truth):
    """Far better than means and commonest categories. The rows are in one order, and types may differ."""
    for name in MEASURED:
        gaps = gappy[name].isna().to_numpy()
        ours, wanted = np.asarray(filled[name], object), np.asarray(truth[name], object)
        if name in ("group", "size", "smoker"):
            is_right = np.array(
                [str(one).lower() == str(other).lower() for one, other in zip(ours, wanted, strict=True)]
            )
            assert is_right[~gaps].all() and is_right[gaps].mean() > 0.7, name
        else:
            errors = (ours - wanted).astype(float) / wanted.std()
            assert abs(errors[~gaps]).max() < 1e-6 and np.sqrt(np.mean(errors[gaps] ** 2)) < 0.5, name
