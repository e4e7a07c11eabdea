"""Draws docs/images/performance.png from the first table of docs/performance.md."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"


def speed_ups() -> dict[str, float]:
    first_section = (DOCS / "performance.md").read_text("utf-8").replace("`", "").split("\n## ")[1]
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in first_section.splitlines())
    return {
        f"{cells[0]}\nagainst {cells[2].rpartition(':')[0]}": float(cells[3])
        for cells in rows
        if cells and cells[3][:1].isdigit()
    }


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
