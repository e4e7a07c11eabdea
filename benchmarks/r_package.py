"""The R package beside pcaMethods. It needs r/install to have run."""

import subprocess
from pathlib import Path
from shutil import which

from harness import benchmark, report, run_command


@benchmark("r-ppca-gaps")
def ppca_with_gaps_in_r(_scratch: Path) -> None:
    work = "PPCA from R, 20,000 × 200, rank 20, 20% gaps"
    probe = ["Rscript", "-e", "library(lingauss); library(pcaMethods)"]
    if which("Rscript") is None or subprocess.run(probe, capture_output=True, check=False).returncode:
        print(f"| {work} | | lingauss or pcaMethods is not installed in R | | | |")
        return
    names, values = run_command(["Rscript", Path(__file__).with_name("ppca_gaps.R")]).output.splitlines()[-2:]
    found = dict(zip(names.split(), map(float, values.split()), strict=True))
    note = (
        f"{found['with_scores_and_fills']:.3g} s with scores and fills; "
        f"error of the fills {found['our_fill_error']:.4f}, theirs {found['their_fill_error']:.4f}"
    )
    report(work, found["fit_ppca"], "pcaMethods", found["pcaMethods"], note)
