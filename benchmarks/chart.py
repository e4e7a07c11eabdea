"""Draws docs/images/performance.png from the rows of docs/performance.md that have a peer."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
#: These rows compare lingauss with itself, or with work of another kind.
NOT_PEERS = ("one thread", "one worker", "ten times one", "NumPy's product", "Python importing NumPy")


def speed_ups() -> dict[str, float]:
    """For each piece of work, the ratio to its fastest peer."""
    found: dict[str, tuple[float, str]] = {}
    for line in (DOCS / "performance.md").read_text("utf-8").splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 6 and cells[3][:1].isdigit() and not cells[2].startswith(NOT_PEERS):
            row = float(cells[3]), cells[2].rpartition(":")[0]
            found[cells[0]] = min(row, found.get(cells[0], row))
    return {f"{work}\nagainst {peer}": ratio for work, (ratio, peer) in found.items()}


def main() -> None:
    ratios = speed_ups()
    figure = Figure(figsize=(9, 0.8 + 0.42 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    colors = ["#0072b2" if ratio >= 1 else "#d55e00" for ratio in ratios.values()]
    bars = ax.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, height=0.6, color=colors)
    ax.bar_label(bars, [f"{ratio:.3g}" for ratio in ratios.values()], padding=3)
    ax.axvline(1, color="0.3", linewidth=0.8)
    ax.set(xscale="log", xlabel="The peer's time over ours")
    ax.set(xlim=(0.4, 2 * max(ratios.values())), ylim=(len(ratios) - 0.4, -0.6))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.tick_params(axis="y", labelsize=8, length=0)
    figure.savefig(DOCS / "images/performance.png", dpi=100)


if __name__ == "__main__":
    main()
