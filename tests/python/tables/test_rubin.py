"""Rubin's rules."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lingauss import pool

ESTIMATES, VARIANCES = [1.0, 1.3, 0.8, 1.1], [0.04, 0.05, 0.03, 0.06]


@pytest.mark.parametrize(
    ("df_complete", "df", "missing"), [(None, 10.055148, 0.6157361), (20, 4.5427587, 0.6665409)]
)
def test_the_figures_are_those_of_mice(df_complete, df, missing):
    """From pool.scalar of mice 3.15."""
    pooled = pool(ESTIMATES, VARIANCES, df_complete)
    found = [pooled.estimate, pooled.std_error**2, pooled.df, pooled.missing_information]
    np.testing.assert_allclose(found, [1.05, 0.0991666667, df, missing], rtol=1e-6)
    assert pooled.interval(1 - pooled.p_value)[0] == pytest.approx(0, abs=1e-6)


def test_fitted_results_keep_their_names_and_their_degrees_of_freedom():
    names = ["Intercept", "age"]
    results = [
        SimpleNamespace(
            params=pd.Series([5, one], names), bse=pd.Series([1, variance**0.5], names), df_resid=20
        )
        for one, variance in zip(ESTIMATES, VARIANCES, strict=True)
    ]
    pooled = pool(results)
    assert pooled.df["age"] == pytest.approx(pool(ESTIMATES, VARIANCES, 20).df)
    assert pooled.interval()[0]["Intercept"] == pytest.approx(5 - 2.099, abs=1e-2)
    assert str(pooled).splitlines()[2].split()[:2] == ["age", "1.05"]
    results[1].params = results[1].params[::-1]
    with pytest.raises(ValueError, match="different parameters"):
        pool(results)


def test_copies_that_agree_have_lost_nothing():
    pooled = pool([2, 2], [1, 1])
    assert pooled.missing_information == 0 and pooled.interval()[1] == pytest.approx(3.96, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (([1], [1]), "at least 2 copies"),
        (([1, 2], [1, -1]), "copy 1"),
        (([1, np.nan], [1, 1]), "copy 1"),
        (([[1, 2], [1, 2]], [np.eye(2)] * 2), "give the diagonal"),
        (([1, 2],), "with their variances"),
        (([1, 2], [1, 1], 0), "df_complete"),
    ],
)
def test_bad_input_is_refused(arguments, words):
    with pytest.raises(ValueError, match=words):
        pool(*arguments)
