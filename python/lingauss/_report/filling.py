"""The reports on an imputer, and on a table that it filled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .. import _core
from .._bridge.coding import TableCoding
from .._data.fill_record import FillRecord, findings, imputer_selection, sums_of_runs
from .._data.paths import file_names
from .figures import BLUE, GREY, ORANGE, Array, finish
from .model_figures import MOST_NAMES, name_rows
from .page import Page

_MOST_STRIPS = 300
_MOST_POINTS = 120
_MOST_COMPARED = 15
_WARPS = {None: "no warp", "log": "logarithms", "rank": "ranks"}


def _height(rows: int) -> float:
    return max(3.9, 1 + 0.16 * rows)


def _strongest(strength: Array, count: int) -> list[int]:
    """In the table's own order."""
    return sorted(np.argsort(-strength, kind="stable")[:count].tolist())


def _held_out_errors(ax: Axes, errors: dict[str, tuple[float, float]]) -> None:
    ours, baseline = np.array(list(errors.values())).T
    if len(errors) > MOST_NAMES:
        bins = np.linspace(0, max(1.5, np.quantile(ours, 0.99)), 40).tolist()
        ax.hist(ours, bins, color=BLUE, label="imputer")
        ax.hist(baseline, bins, color=GREY, histtype="step", label="mean or commonest")
        finish(ax, "Held-out error", "Columns")
        return
    places = np.arange(len(errors))
    ax.hlines(places, ours, baseline, color="0.8")
    ax.plot(baseline, places, "o", color=GREY, markerfacecolor="white", label="mean or commonest")
    ax.plot(ours, places, "o", color=BLUE, label="imputer")
    name_rows(ax, list(errors))
    ax.set(xlim=(0, None), ylim=(len(errors) - 0.5, -0.5))
    finish(ax, "Held-out error", "")
    ax.legend(fontsize="small", ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)


def _share_of_gaps(count: int, rows: int) -> str:
    return "" if count == 0 else "<1%" if 100 * count < rows else f"{count / rows:.0%}"


def _gap_map(ax: Axes, record: FillRecord) -> None:
    is_named = len(record.names) <= MOST_NAMES
    gaps = (
        record.gaps_in_runs if is_named else record.gaps_in_runs[:, np.argsort(-record.gaps, kind="stable")]
    )
    heights = np.minimum(record.stride, record.rows - record.stride * np.arange(len(gaps)))
    cells = np.outer(heights, np.ones(len(record.names), np.int64))
    for _ in range(2):
        length = -(-len(gaps) // _MOST_STRIPS)
        gaps, cells = sums_of_runs(gaps, length).T, sums_of_runs(cells, length).T
    colours = LinearSegmentedColormap.from_list("gaps", ["#f3f3f3", ORANGE])
    extent = (0, record.rows, len(record.names) - 0.5, -0.5)
    # The root lets a lone gap show.
    shares = np.sqrt(gaps / cells).T
    ax.imshow(shares, colours, aspect="auto", interpolation="nearest", extent=extent, vmin=0, vmax=1)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel="Row", ylabel="" if is_named else "Columns, from the most gaps to the fewest")
    if is_named:
        name_rows(ax, record.names)
        labels = [_share_of_gaps(count, record.rows) for count in record.gaps.tolist()]
        ax.secondary_yaxis("right").set_yticks(range(len(labels)), labels, fontsize="small")


def _standardized(record: FillRecord, columns: list[int]) -> Array:
    """The sample's layers, by each filled column's median and spread, and with outliers drawn in."""
    filled = record.sample[1][:, columns]
    low, middle, high = np.quantile(filled, [0.05, 0.5, 0.95], axis=0)
    spread = np.where(high > low, (high - low) / 3.29, filled.std(axis=0))  # A normal's 5% to 95%.
    return np.clip((record.sample[:, :, columns] - middle) / spread, -6, 6)


def _observed_and_imputed(ax: Axes, record: FillRecord, columns: list[int]) -> None:
    (given, filled, drawn), jitter = _standardized(record, columns), np.random.default_rng(0)
    for label, values, colour, offset in (
        ("observed", given, BLUE, -0.27),
        ("imputed, one random draw", drawn, ORANGE, 0),
        ("best single fill", filled, GREY, 0.27),
    ):
        for place in range(len(columns)):
            own = values[np.isnan(given[:, place]) == (values is not given), place]
            own = own[:: len(own) // _MOST_POINTS + 1]
            heights = place + offset + jitter.uniform(-0.09, 0.09, len(own))
            ax.plot(own, heights, ".", color=colour, markersize=4, alpha=0.5, label=None if place else label)
    name_rows(ax, [record.names[column] for column in columns])
    ax.set_ylim(len(columns) - 0.5, -0.5)
    finish(ax, "Standard deviations from the median", "")
    ax.legend(fontsize="small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)


def _first_components(ax: Axes, record: FillRecord, columns: list[int]) -> None:
    values = _standardized(record, columns)[1]
    left, sizes, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    scores, shares = left[:, :2] * sizes[:2], sizes**2 / (sizes**2).sum()
    missing = np.isnan(record.sample[0]).mean(axis=1)
    colours = LinearSegmentedColormap.from_list("gaps", [BLUE, "0.7", ORANGE])
    points = ax.scatter(
        scores[:, 0],
        scores[:, 1],
        s=12,
        c=missing,
        cmap=colours,
        vmin=0,
        vmax=missing.max() or 1,
        linewidths=0,
    )
    ax.figure.colorbar(points, label="Share of the row that was filled", format=PercentFormatter(1, 0))
    finish(ax, f"Component 1 ({shares[0]:.0%})", f"Component 2 ({shares[1]:.0%})")


def _describe_member(member: dict[str, Any]) -> str:
    if member["shrinkage"] is None:
        return f"factor model, {_WARPS[member['warp']]}"
    clusters = f"{member['n_clusters']} cluster{'s' * (member['n_clusters'] != 1)}"
    return f"{clusters}, {_WARPS[member['warp']]}, shrunk by {member['shrinkage']:.3g} rows"


def describe_imputer(page: Page, saved: _core.SavedModel) -> None:
    model, coding = saved.model, TableCoding.of(saved)
    assert isinstance(model, _core.Imputer) and coding
    chosen, rows = imputer_selection(model, coding), []
    if chosen["error"] is not None:
        rows.append(
            ("Error of numbers", f"{chosen['error']:.3f}", "Root mean square, in each column's deviations.")
        )
        rows.append(("Of the column means", f"{chosen['mean_error']:.3f}", "On the same cells."))
    if chosen["category_error"] is not None:
        rows.append(("Wrong categories", f"{chosen['category_error']:.1%}", "Of the held-out ones."))
        rows.append(("With the commonest", f"{chosen['mode_error']:.1%}", "On the same cells."))
    if rows:
        page.table(f"On {chosen['n_held_out_cells']:,} held-out cells", rows)
        page.text(
            "These cells were hidden in the patterns of the real gaps, and the choices were made on them. Real "
            "gaps are harder where a value is missing because it is small or large."
        )
    for line in findings(chosen):
        page.text(f"{line[0].upper()}{line[1:]}.")
    members = [
        (
            f"{each['n_fits']} fit{'s' * (each['n_fits'] != 1)}",
            f"{each['weight']:.0%}",
            _describe_member(each),
        )
        for each in chosen["members"]
    ]
    page.table("The fits that are averaged", members)
    if chosen["tree_weight"]:
        page.text(
            f"Boosted trees then correct that average. They make up {chosen['tree_weight']:.0%} of a fill."
        )
    if errors := {name: pair for name, pair in chosen["column_errors"].items() if None not in pair}:
        page.plot(
            "Held-out error by column",
            "In standard deviations, or for a category the share that was wrong. Where the two are close, "
            "the other columns say little about this one.",
            lambda ax: _held_out_errors(ax, errors),
            _height(len(errors) if len(errors) <= MOST_NAMES else 0),
        )


def fill_report(path: str, saved: _core.SavedModel, record: FillRecord, sources: Sequence[str]) -> None:
    page, coding = Page("Filled table", file_names(*sources)), record.coding
    for warning in saved.summary.warnings:
        page.note(warning)
    rows: list[tuple[str, ...]] = [
        ("Rows", f"{record.rows:,}"),
        (
            "Columns",
            f"{len(record.names):,}",
            f"Of categories: {len(coding.categories):,}." * bool(coding.categories),
        ),
        (
            "Cells filled",
            f"{record.filled_cells:,}",
            f"{record.filled_cells / record.rows / len(record.names):.1%} of all.",
        ),
    ]
    if coding.passed:
        rows.append(
            (
                "Passed through",
                ", ".join(coding.passed[:MOST_NAMES]),
                "Dates, identifiers, marks and free text.",
            )
        )
    page.table("Table", rows)

    named = len(record.names) if len(record.names) <= MOST_NAMES else 0
    shares = ", and each column's share is on the right" * bool(named)
    caption = f"Darker is more gaps{shares}. Blocks and long stripes show gaps that are not there by chance."
    page.plot("Where the gaps are", caption, lambda ax: _gap_map(ax, record), _height(named))
    describe_imputer(page, saved)

    filled, is_gap = record.sample[1], np.isnan(record.sample[0])
    is_shown = np.ptp(filled, axis=0) > 0  # False for NaN too, as in a column with nothing observed.
    is_shown[list(coding.categories_in(coding.modelled))] = False
    gaps = (
        np.minimum(is_gap.sum(axis=0), (~is_gap).sum(axis=0)) * is_shown
    )  # Both kinds must be there to compare.
    if compared := [column for column in _strongest(gaps, _MOST_COMPARED) if gaps[column]]:
        page.plot(
            "Observed and imputed values",
            "Draws should look like the observed values, unless the rows with gaps differ from the rest. Single "
            "fills are predicted means and spread less, so for standard errors and tests use multiple imputation.",
            lambda ax: _observed_and_imputed(ax, record, compared),
            _height(3 * len(compared)),
        )
    if is_shown.sum() >= 2 and len(filled) >= 3:
        page.plot(
            "Samples on the first components",
            "Of the filled, standardised numbers. Much-filled rows that gather in the middle say little.",
            lambda ax: _first_components(ax, record, np.flatnonzero(is_shown).tolist()),
        )
    if record.outliers:
        more = f", the first {len(record.outliers)}" * (record.outlier_count > len(record.outliers))
        cells = [
            (cell.row[0].upper() + cell.row[1:], record.names[cell.column], f"{cell.value:.10g}")
            for cell in record.outliers
        ]
        page.table(f"Outliers: {record.outlier_count:,}{more}", cells)
        page.text(
            "They stay as they are in the filled table, and were taken as gaps for the other cells' sake."
        )
    page.save(path)
