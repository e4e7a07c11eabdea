"""The figures that a paper gives for a factor analysis."""

from typing import NamedTuple

from .. import _core


class FitStatistics(NamedTuple):
    """What `FactorAnalysis.fit_statistics_` holds."""

    #: The likelihood ratio against any covariance, with Bartlett's correction.
    chi_square: float
    df: int
    #: This and the next two are NaN without a degree of freedom.
    p_value: float
    #: The root mean square error of approximation.
    rmsea: float
    #: Tucker and Lewis's index.
    tli: float
    #: Kaiser, Meyer and Olkin's measure of sampling adequacy.
    kmo: float


def fit_statistics_of(model: _core.LowRankGaussian) -> FitStatistics | None:
    if (found := model.fit_statistics) is None:
        return None
    chi_square, df, p_value, rmsea, tli, kmo = found
    return FitStatistics(chi_square, int(df), p_value, rmsea, tli, kmo)
