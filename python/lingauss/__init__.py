"""Joint Bayesian verification and probabilistic PCA, exact and with missing values."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import distributed as distributed
    from . import metrics
    from . import plots as plots
    from ._gallery import Gallery
    from ._latent import PPCA, BayesianPCA, FactorAnalysis
    from ._loading import import_kaldi, import_pyannote, load
    from ._verification import JointBayesian, Verifier

__version__ = "0.1.0"

__all__ = [
    "PPCA",
    "BayesianPCA",
    "FactorAnalysis",
    "Gallery",
    "JointBayesian",
    "Verifier",
    "import_kaldi",
    "import_pyannote",
    "load",
    "metrics",
]

# Names are imported on first use: the estimators need scikit-learn, which the command line must not wait for.
_HOMES = {
    "PPCA": "_latent",
    "BayesianPCA": "_latent",
    "FactorAnalysis": "_latent",
    "Gallery": "_gallery",
    "JointBayesian": "_verification",
    "Verifier": "_verification",
    "import_kaldi": "_loading",
    "import_pyannote": "_loading",
    "load": "_loading",
}
_SUBMODULES = ("distributed", "metrics", "plots")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'lingauss' has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*_HOMES, *_SUBMODULES})
