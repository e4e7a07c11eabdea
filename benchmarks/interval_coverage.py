"""How often the 95% intervals of `metrics.evaluate` hold the true value: `python benchmarks/interval_coverage.py`."""

import warnings

import numpy as np

from lingauss.metrics import evaluate

FIGURES = ("eer", "min_dcf", "act_dcf", "cllr", "min_cllr")
SIMULATIONS, P_TARGET = 300, 0.05
RANDOM = np.random.default_rng(0)


def every_pair(sources: int) -> np.ndarray:
    """Of four samples of each source."""
    return np.column_stack(np.triu_indices(4 * sources, 1)) // 4


def few_pairs(sources: int) -> np.ndarray:
    """Ten targets and ten non-targets for each source."""
    own = np.arange(10 * sources) % sources
    return np.r_[np.c_[own, own], np.c_[own, (own + RANDOM.integers(1, sources, len(own))) % sources]]


def draw_scores(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each source has its own level in its targets, and another in its non-targets."""
    first, second = groups.T
    own, lure = RANDOM.normal(size=(2, groups.max() + 1))
    means = np.where(first == second, 2 + 1.2 * own[first], -2 + 0.7 * (lure[first] + lure[second]))
    return means + 1.2 * RANDOM.normal(size=len(groups)), first == second


def main() -> None:
    warnings.simplefilter("ignore")
    truth = evaluate(*draw_scores(few_pairs(200_000)), P_TARGET)
    print(
        f"| Trials | Sources | {' | '.join(f'`{name}`' for name in FIGURES)} |\n|{'---|' * (len(FIGURES) + 2)}"
    )
    for design, counts in ((every_pair, (5, 10, 40, 100)), (few_pairs, (40, 200))):
        for sources in counts:
            held = np.zeros(len(FIGURES))
            for _ in range(SIMULATIONS):
                groups = design(sources)
                result = evaluate(*draw_scores(groups), P_TARGET, groups=groups)
                limits = map(result.interval, FIGURES)
                held += [
                    low <= getattr(truth, name) <= high
                    for name, (low, high) in zip(FIGURES, limits, strict=True)
                ]
            shares = " | ".join(f"{count / SIMULATIONS:.0%}" for count in held)
            print(f"| {design.__name__.replace('_', ' ')} | {sources} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
