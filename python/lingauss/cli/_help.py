"""The parts of `--help` that span the commands: their jobs, and an example of each."""

from typing import Any

from typer.core import TyperGroup

JOBS = {
    "Start here": ("demo", "fit", "info"),
    "Verify and identify": ("score", "search", "adapt", "import", "export"),
    "Evaluate, calibrate and report evidence": ("validate", "eval", "calibrate", "rescore", "explain"),
    "Group samples and speakers": ("cluster", "diarize"),
    "Fill a table": ("fill", "impute"),
    "Analyse a table": ("transform", "density", "diagnose", "sample"),
}

#: What follows each command's own words.
EXAMPLES = {
    "demo": "-o practice",
    "info": "glass.model --report glass.html",
    "fit verifier": "training.csv --label-column Item -o glass.model",
    "fit joint-bayesian": "xvectors.scp --labels utt2spk -o plda.model",
    "fit calibrator": "scores.txt --trials trials.txt -o calibrator.model",
    "fit imputer": "table.csv -o imputer.model",
    "fit mixture": "table.csv --clusters 3 -o mixture.model",
    "fit ppca": "table.csv --components 5 --standardize -o ppca.model",
    "fit fa": "survey.xlsx --components 5 --rotation varimax -o fa.model",
    "fit bpca": "table.csv --standardize -o bpca.model",
    "score": "glass.model --enroll known.csv --test found.csv --label-column Item -o scores.csv",
    "search": "faces.model --gallery known.ark --probes new.ark -k 5 -o matches.csv",
    "adapt": "voices.model telephone.scp -o telephone.model",
    "import kaldi": "plda --mean mean.vec --transform transform.mat -o kaldi.model",
    "import pyannote": "community-1/plda -o pyannote.model",
    "export": "kaldi voices.model -o exported",
    "validate": "training.csv --label-column Item --save glass.model --report validation.html",
    "eval": "scores.txt --trials trials.txt --report scores.html",
    "calibrate": "glass.model --enroll known.csv --test found.csv --label-column Item --same-key -o new.model",
    "rescore": "calibrator.model scores.txt -o ratios.txt",
    "explain": "glass.model --enroll window.csv --test coat.csv --report case.html",
    "cluster": "photos.ark -o clusters.csv --save faces.model",
    "diarize": "voices.model xvectors.ark --segments segments -o turns.rttm",
    "fill": "table.xlsx -o filled.csv --report filled.html",
    "impute": "imputer.model new.csv -o filled.csv",
    "transform": "ppca.model table.csv -o components.csv",
    "density": "ppca.model table.csv -o densities.csv",
    "diagnose": "ppca.model table.csv -o rows.csv --cells cells.csv",
    "sample": "ppca.model -n 1000 -o drawn.csv",
}


class CommandsByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            with formatter.section(job):
                limit = formatter.width - width - 4
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(limit))
                        for name in names
                        if name in self.commands
                    ]
                )


def write_example(ctx: Any, formatter: Any) -> None:
    words = ctx.command_path.partition(" ")[2]
    with formatter.section("Example"):
        # On one line, so that it can be copied.
        formatter.write(f"  lingauss {words} {EXAMPLES[words]}\n")
