"""Rubin's rules: one estimate and its error from the analyses of several imputed copies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from .._bridge.parameters import real_number

Array = NDArray[np.float64]


@dataclass(frozen=True, repr=False, eq=False)
class Pooled:
    """What `pool` returns. A figure has an entry for each parameter, and is a pandas Series if they had names."""

    #: The mean over the copies, and its standard error, which includes their spread.
    estimate: Any
    std_error: Any
    #: Of the Student's t that the interval and the p-value come from.
    df: Any
    #: Two-sided, against a true value of 0.
    p_value: Any
    #: The share of the information about a parameter that the gaps have cost.
    missing_information: Any

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """Return the two ends of each parameter's confidence interval."""
        reach = self.std_error * stats.t.ppf((1 + real_number("level", level, 0, 1)) / 2, np.asarray(self.df))
        return self.estimate - reach, self.estimate + reach

    def __repr__(self) -> str:
        figures = (self.estimate, self.std_error, *self.interval(), self.df, self.p_value)
        names = getattr(self.estimate, "index", range(np.size(self.estimate)))
        rows = [["", "estimate", "std error", "2.5%", "97.5%", "df", "p", "missing information"]]
        for name, share, *own in zip(
            names, *map(np.ravel, (self.missing_information, *figures)), strict=True
        ):
            rows.append([str(name), *(f"{figure:.4g}" for figure in own), f"{share:.0%}"])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
        )


def _stacked(name: str, copies: Any) -> tuple[Array, Any]:
    """Copies by parameters, and the parameters' names if they have any."""
    if hasattr(copies, "iloc"):
        return np.asarray(copies, float), getattr(copies, "columns", None)
    copies = list(copies)
    labels = [copy.index for copy in copies if hasattr(copy, "iloc")]
    if any(list(own) != list(labels[0]) for own in labels) or len(set(map(np.shape, copies))) > 1:
        raise ValueError(f"the copies' {name} are of different parameters; fit the same model to each copy")
    return np.asarray(copies, float), labels[0] if labels else None


def pool(estimates: Any, variances: Any = None, df_complete: float | None = None) -> Pooled:
    """Combine the analyses of imputed copies by Rubin's rules.

    Parameters
    ----------
    estimates : array of copies x parameters, or fitted results
        Results have `params` and `bse`, as statsmodels' do.
    variances : array of the same shape
        The squared standard errors that each copy's analysis gave.
    df_complete : float, optional
        The degrees of freedom that the analysis would have without gaps. With it, the pooled ones are Barnard
        and Rubin's, which suit a small table. Results give their own `df_resid`.

    Examples
    --------
    >>> from lingauss import pool
    >>> pooled = pool([1.0, 1.2, 0.8], [0.04, 0.05, 0.03])
    >>> print(pooled.estimate, pooled.std_error.round(3))
    1.0 0.306
    """
    if variances is None:
        results = list(estimates)
        if not all(hasattr(result, "params") and hasattr(result, "bse") for result in results):
            raise ValueError(
                "give the estimates with their variances, or fitted results that have params and bse"
            )
        if df_complete is None and results and all(hasattr(result, "df_resid") for result in results):
            df_complete = min(result.df_resid for result in results)
        estimates, variances = [own.params for own in results], [own.bse**2 for own in results]
    (values, names), (spreads, their_names) = (
        _stacked("estimates", estimates),
        _stacked("variances", variances),
    )
    if values.shape != spreads.shape or values.ndim > 2:
        raise ValueError(
            f"estimates has the shape {values.shape} and variances {spreads.shape}; both must be copies x "
            "parameters. Of a covariance matrix, give the diagonal"
        )
    if names is not None and their_names is not None and list(names) != list(their_names):
        raise ValueError("estimates and variances name different parameters, or have them in another order")
    if (count := len(values)) < 2:
        raise ValueError(f"pooling needs at least 2 copies, and there are {count}")
    if (is_bad := ~(np.isfinite(values) & np.isfinite(spreads) & (spreads >= 0))).any():
        raise ValueError(
            f"copy {np.argwhere(is_bad)[0, 0]} has a figure that is not finite, or a negative variance"
        )
    if df_complete is not None and not df_complete > 0:
        raise ValueError(f"df_complete is {df_complete}; it must be positive")

    estimate, between = values.mean(axis=0), (1 + 1 / count) * values.var(axis=0, ddof=1)
    total = spreads.mean(axis=0) + between
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.nan_to_num(between / total)
        df = (count - 1) / share**2
        if df_complete is not None and np.isfinite(df_complete):
            df = 1 / (1 / df + (df_complete + 3) / ((df_complete + 1) * df_complete * (1 - share)))
        p_value = 2 * stats.t.sf(np.abs(estimate) / np.sqrt(total), df)
    figures = [estimate, np.sqrt(total), df, p_value, share + (1 - share) * 2 / (df + 3)]
    if names is not None:
        import pandas

        figures = [pandas.Series(figure, names) for figure in figures]
    return Pooled(*figures)
