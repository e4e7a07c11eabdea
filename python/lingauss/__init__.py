"""Joint Bayesian verification and probabilistic PCA, exact and with missing values."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import distributed as distributed
    from . import metrics
    from . import plots as plots
    from ._estimators.calibrator import Calibrator
    from ._estimators.gallery import Gallery
    from ._estimators.identity_clustering import IdentityClustering
    from ._estimators.imputer import Imputer
    from ._estimators.latent import PPCA, BayesianPCA, FactorAnalysis
    from ._estimators.loading import import_kaldi, import_pyannote, load
    from ._estimators.mixture import MixturePPCA
    from ._estimators.rubin import pool
    from ._estimators.validation import validate
    from ._estimators.verification import Explanation, JointBayesian, Verifier

__version__ = "0.3.0"

__all__ = [
    "PPCA",
    "BayesianPCA",
    "Calibrator",
    "Explanation",
    "FactorAnalysis",
    "Gallery",
    "IdentityClustering",
    "Imputer",
    "JointBayesian",
    "MixturePPCA",
    "Verifier",
    "import_kaldi",
    "import_pyannote",
    "load",
    "metrics",
    "pool",
    "validate",
]

# Names are imported on first use: the estimators need scikit-learn, which the command line must not wait for.
_HOMES = {
    "PPCA": "latent",
    "BayesianPCA": "latent",
    "Calibrator": "calibrator",
    "Explanation": "verification",
    "FactorAnalysis": "latent",
    "Gallery": "gallery",
    "IdentityClustering": "identity_clustering",
    "Imputer": "imputer",
    "MixturePPCA": "mixture",
    "JointBayesian": "verification",
    "Verifier": "verification",
    "import_kaldi": "loading",
    "import_pyannote": "loading",
    "load": "loading",
    "pool": "rubin",
    "validate": "validation",
}
_SUBMODULES = ("distributed", "metrics", "plots")

# Pickles of release 0.1.0 name their classes in these modules, and find them here.
sys.modules.update(
    {f"{__name__}.{old}": sys.modules[__name__] for old in ("_gallery", "_latent", "_verification")}
)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'lingauss' has no attribute {name!r}")
    return getattr(import_module(f"._estimators.{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*_HOMES, *_SUBMODULES})
