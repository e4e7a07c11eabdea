"""Written by scripts/generate from src/estimators. Do not edit.

scikit-learn and editors need real signatures, and `lingauss --help` must not wait for the compiled module.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple


class Option(NamedTuple):
    name: str
    default: Any
    #: How a command's help shows the numbers or the columns that it takes, if any.
    numbers: str | None
    words: list[Any]
    help: str


class Kind(NamedTuple):
    command: str
    summary: str
    needs_labels: bool
    options: list[Option]


KINDS = {
    "Verifier": Kind(
        "verifier",
        "Fit a verifier that tunes and calibrates itself. Start here.",
        True,
        [
            Option(
                "n_components",
                "auto",
                "N",
                ["auto", None],
                "How many principal axes to keep. `None` keeps every one.",
            ),
            Option(
                "standardize",
                "auto",
                None,
                [True, False, "soft", "auto"],
                "Scale each column to unit variance. `'soft'` then also draws in long tails.",
            ),
            Option(
                "length_norm", "auto", None, [True, False, "auto"], "Scale each centred vector to one length."
            ),
            Option(
                "within_shrinkage",
                "auto",
                "0..1",
                ["auto"],
                "How far the within covariance is moved toward a multiple of I.",
            ),
            Option(
                "between_shrinkage",
                "auto",
                "0..1",
                ["auto"],
                "How far the between covariance is moved toward its target.",
            ),
            Option(
                "between_target",
                "auto",
                None,
                ["identity", "total", "auto"],
                "That target: a multiple of I, or of the total covariance.",
            ),
            Option(
                "rescale",
                "auto",
                None,
                [True, False, "kaldi", "auto"],
                "Scale each vector, in the model's coordinates, to the length that the model expects. `'kaldi'` measures that length as Kaldi's scorer does.",
            ),
            Option(
                "calibrate",
                True,
                None,
                [True, False],
                "Map the scores through a line fitted to held-out trials.",
            ),
            Option(
                "compatible_with",
                None,
                None,
                [None, "kaldi", "pyannote"],
                "Choose only among what that format can express, so that an export succeeds.",
            ),
            Option(
                "warp",
                "auto",
                None,
                ["auto", None, "log", "rank"],
                "`'log'` takes logarithms of the positive columns. `'rank'` maps each column through its training distribution to a normal one. `'auto'` takes one where it wins clearly, unless a format is given.",
            ),
            Option(
                "kernel_features",
                "auto",
                "N",
                ["auto"],
                "How many features of a Gaussian kernel to append at most. `'auto'` is as for the warp.",
            ),
            Option("random_state", 0, "N", [], "Deals the identities into folds."),
            Option(
                "tol",
                1e-06,
                "X",
                [],
                "The final fit's EM stops when a step gains less than this, in nats for each training cell.",
            ),
            Option("max_iter", 200, "N", [], "The most steps of that EM."),
            Option(
                "session_correlation",
                "auto",
                "0..1",
                ["auto"],
                "The share of an identity's variation that the samples of one recording session have in common. `'auto'` estimates it from the training rows' sessions, and is a cautious 0.35 without them.",
            ),
            Option(
                "calibration",
                "auto",
                None,
                ["auto", "line", "curve"],
                "`'auto'` is the line, but past what the held-out trials support a score grows only slowly. `'curve'` may bend the whole line, and allows no `embed`.",
            ),
            Option(
                "trust_input",
                False,
                None,
                [True, False],
                "Take a gap code, a row counter, a column that gives the label away or a row of zeros for a measurement, and believe every label.",
            ),
        ],
    ),
    "JointBayesian": Kind(
        "joint-bayesian",
        "Fit plain Joint Bayesian (two-covariance PLDA). It does no preprocessing.",
        True,
        [
            Option(
                "method",
                "em",
                None,
                ["em", "paper", "scatter"],
                "Exact maximum likelihood; the update of Chen et al. (2012); or LDA's scatter matrices.",
            ),
            Option(
                "tol",
                1e-09,
                "X",
                [],
                "EM stops when a step gains less than this, in nats for each training cell.",
            ),
            Option(
                "max_iter",
                None,
                "N",
                [None],
                "The most steps. By default it is 1000 for `'em'` and 5 for `'paper'`.",
            ),
            Option(
                "trust_input",
                False,
                None,
                [True, False],
                "Fit in spite of a gap code, a row counter, a column that gives the label away or fewer repeats than columns, and take a row of zeros for a measurement.",
            ),
        ],
    ),
    "Imputer": Kind(
        "imputer",
        "Fit an imputer that tunes itself. The table may hold categories.",
        False,
        [
            Option(
                "n_clusters",
                "auto",
                "N",
                ["auto"],
                "The clusters of each mixture. `'auto'` chooses on held-out cells.",
            ),
            Option(
                "warp",
                "auto",
                None,
                ["auto", None, "log", "rank"],
                "What the numbers go through before they are taken to be Gaussian. `'log'` is for skewed columns that are never negative, and `'rank'` gives normal scores.",
            ),
            Option(
                "robust",
                True,
                None,
                [True, False],
                "Discount outlying cells. They are reported, and never changed.",
            ),
            Option(
                "categorical",
                "auto",
                "A,B",
                ["auto"],
                "Further columns to take as categories, such as numbers that are codes. Text and booleans always are, except for dates and text with too many different values.",
            ),
            Option(
                "detection_limit",
                None,
                "X",
                ["min", None],
                "Every gap lies below this limit, unless it has one of its own. `'min'` is each column's lowest value. The model keeps the limit for the rows that it is given later.",
            ),
            Option(
                "keep_support",
                True,
                None,
                [True, False],
                "Keep to the values that a column can take: whole numbers, its codes, its floor and its ceiling. Otherwise fills are plain conditional means.",
            ),
            Option(
                "add_indicator",
                False,
                None,
                [True, False],
                "Append a column of 0 and 1 for each column that had gaps in the fit, with 1 where it was filled.",
            ),
            Option(
                "keep_empty_features",
                False,
                None,
                [True, False],
                "Fill a column in which nothing was observed with 0. Otherwise it stays empty.",
            ),
            Option(
                "trust_input",
                False,
                None,
                [True, False],
                "Take for a measurement what would stop the fit: a code for a gap, or zeros among intensities.",
            ),
            Option("random_state", 0, "N", [], "Seeds the held-out cells and the starts."),
            Option(
                "groups",
                "auto",
                "NAME",
                ["auto", None],
                "A column whose equal values mark related rows, such as a patient's visits. `'auto'` tries columns of text with many repeated values. It holds only where held-out cells gain.",
            ),
            Option(
                "time",
                "auto",
                "NAME",
                ["auto", None],
                "A column of dates, times or numbers along which the rows drift. `'auto'` tries columns of dates and times. It holds only where held-out cells gain.",
            ),
            Option(
                "detection_curve",
                "auto",
                None,
                ["auto", True, False],
                "Whether the chance of a gap rises as the value falls, as in mass spectrometry. `'auto'` says so where columns of one kind have more gaps the lower they are.",
            ),
        ],
    ),
    "PPCA": Kind(
        "ppca",
        "Fit probabilistic PCA to a table, which may have gaps.",
        False,
        [
            Option(
                "n_components",
                "auto",
                "N",
                ["auto"],
                "The rank. `'auto'` uses Minka's evidence for complete rows and BIC for rows with gaps, which held-out cells check where rows are few. It can answer 0.",
            ),
            Option(
                "method",
                "auto",
                None,
                ["auto", "closed_form", "em"],
                "The closed form needs complete rows. EM takes gaps, and its cost is linear in the number of columns. `'auto'` takes the cheaper.",
            ),
            Option(
                "standardize",
                "auto",
                None,
                ["auto", True, False],
                "Fit columns scaled to unit variance. By default that is done where their units plainly differ. Results are in the data's own units either way.",
            ),
            Option("random_state", 0, "N", [], "Seeds the start."),
            Option(
                "tol",
                1e-09,
                "X",
                [],
                "With gaps, EM stops when a step promises less than this, in nats for each observed cell. Without them, it stops when the eigenvectors' relative residuals are below this.",
            ),
            Option("max_iter", 1000, "N", [], "The most steps."),
            Option(
                "detection_limit",
                None,
                "X",
                ["min", None],
                "Every gap lies below this limit, unless it has one of its own. `'min'` is each column's lowest value. The model keeps the limit for the rows that it is given later.",
            ),
            Option(
                "sparse",
                None,
                None,
                [None, "gaps"],
                "With `'gaps'`, the absent cells of a sparse matrix are gaps, and its stored zeros are values.",
            ),
            Option(
                "detection_curve",
                "auto",
                None,
                ["auto", True, False],
                "Whether the chance of a gap rises as the value falls, as in mass spectrometry. `'auto'` says so where columns of one kind have more gaps the lower they are.",
            ),
            Option(
                "trust_input",
                False,
                None,
                [True, False],
                "Take as samples what would stop the fit: a code for a gap, a row counter, a row of totals.",
            ),
            Option(
                "keep_support",
                True,
                None,
                [True, False],
                "Keep fills within a column's bounds, such as 0 for an amount. Otherwise they are plain conditional means.",
            ),
            Option(
                "diagnostics",
                True,
                None,
                [True, False],
                "Try the fit on held-out rows, so that intervals and p-values hold, and keep the figures for a report. Otherwise the parameters are taken as known.",
            ),
            Option(
                "n_observations",
                None,
                "N",
                [None],
                "The table is the covariance or correlation matrix of this many rows.",
            ),
        ],
    ),
    "FactorAnalysis": Kind(
        "fa",
        "Fit factor analysis, where each column has its own noise. The table may have gaps.",
        False,
        [
            Option(
                "n_components",
                "auto",
                "N",
                ["auto"],
                "The number of factors. `'auto'` uses BIC, and can answer 0.",
            ),
            Option(
                "rotation",
                None,
                None,
                [None, "varimax", "quartimax", "oblimin", "promax"],
                "Turns the loadings of the standardised columns so that they are easier to read. It changes no density or imputation. `'oblimin'` and `'promax'` let the factors correlate.",
            ),
            Option(
                "kaiser",
                False,
                None,
                [True, False],
                "Kaiser's normalisation: the rotation weighs each column alike, as in SPSS and R's factanal.",
            ),
            Option("random_state", 0, "N", [], "Seeds the restarts, which guard against local optima."),
            Option(
                "tol",
                1e-09,
                "X",
                [],
                "The fit stops when a step promises less than this, in nats for each observed cell.",
            ),
            Option("max_iter", 1000, "N", [], "The most steps from each start."),
            Option(
                "detection_limit",
                None,
                "X",
                ["min", None],
                "Every gap lies below this limit, unless it has one of its own. `'min'` is each column's lowest value. The model keeps the limit for the rows that it is given later.",
            ),
            Option(
                "sparse",
                None,
                None,
                [None, "gaps"],
                "With `'gaps'`, the absent cells of a sparse matrix are gaps, and its stored zeros are values.",
            ),
            Option(
                "detection_curve",
                "auto",
                None,
                ["auto", True, False],
                "Whether the chance of a gap rises as the value falls, as in mass spectrometry. `'auto'` says so where columns of one kind have more gaps the lower they are.",
            ),
            Option(
                "trust_input",
                False,
                None,
                [True, False],
                "Take as samples what would stop the fit: a code for a gap, a row counter, a row of totals.",
            ),
            Option(
                "keep_support",
                True,
                None,
                [True, False],
                "Keep fills within a column's bounds, such as 0 for an amount. Otherwise they are plain conditional means.",
            ),
            Option(
                "diagnostics",
                True,
                None,
                [True, False],
                "Try the fit on held-out rows, so that intervals and p-values hold, and keep the figures for a report. Otherwise the parameters are taken as known.",
            ),
            Option(
                "n_observations",
                None,
                "N",
                [None],
                "The table is the covariance or correlation matrix of this many rows.",
            ),
        ],
    ),
    "BayesianPCA": Kind(
        "bpca",
        "Fit Bayesian PCA, which finds its own rank. Its intervals allow for having few rows.",
        False,
        [
            Option(
                "max_components",
                None,
                "N",
                [None],
                "The most components to keep. With `None`, the table's shape and its share of gaps set the limit.",
            ),
            Option(
                "standardize",
                "auto",
                None,
                ["auto", True, False],
                "Fit columns scaled to unit variance. By default that is done where their units plainly differ. Results are in the data's own units either way.",
            ),
            Option("random_state", 0, "N", [], "Seeds the start."),
            Option(
                "tol",
                1e-07,
                "X",
                [],
                "The fit stops when a step raises the bound by less than this, in nats for each observed cell.",
            ),
            Option("max_iter", 1000, "N", [], "The most steps."),
            Option(
                "detection_limit",
                None,
                "X",
                ["min", None],
                "Every gap lies below this limit, unless it has one of its own. `'min'` is each column's lowest value. The model keeps the limit for the rows that it is given later.",
            ),
            Option(
                "sparse",
                None,
                None,
                [None, "gaps"],
                "With `'gaps'`, the absent cells of a sparse matrix are gaps, and its stored zeros are values.",
            ),
            Option(
                "detection_curve",
                "auto",
                None,
                ["auto", True, False],
                "Whether the chance of a gap rises as the value falls, as in mass spectrometry. `'auto'` says so where columns of one kind have more gaps the lower they are.",
            ),
            Option(
                "trust_input",
                False,
                None,
                [True, False],
                "Take as samples what would stop the fit: a code for a gap, a row counter, a row of totals.",
            ),
            Option(
                "keep_support",
                True,
                None,
                [True, False],
                "Keep fills within a column's bounds, such as 0 for an amount. Otherwise they are plain conditional means.",
            ),
            Option(
                "diagnostics",
                True,
                None,
                [True, False],
                "Try the fit on held-out rows, so that intervals and p-values hold, and keep the figures for a report. Otherwise the parameters are taken as known.",
            ),
        ],
    ),
    "MixturePPCA": Kind(
        "mixture",
        "Fit clusters, each a PPCA or a factor analysis. The table may have gaps.",
        False,
        [
            Option(
                "n_clusters",
                "auto",
                "N",
                ["auto"],
                "The number of clusters. `'auto'` uses BIC on a bounded sample of the rows.",
            ),
            Option(
                "n_components", "auto", "N", ["auto"], "The rank of every cluster. `'auto'` uses BIC too."
            ),
            Option(
                "noise",
                "shared",
                None,
                ["shared", "diagonal"],
                "A cluster has one noise variance for all columns, as in PPCA, or one for each, as in factor analysis.",
            ),
            Option("random_state", 0, "N", [], "Seeds the start."),
            Option(
                "tol",
                1e-05,
                "X",
                [],
                "The fit stops when a step gains less than this, in nats for each observed cell.",
            ),
            Option("max_iter", 1000, "N", [], "The most steps."),
            Option(
                "standardize",
                "auto",
                None,
                ["auto", True, False],
                "Fit columns scaled to unit variance. By default that is done where their units plainly differ. Results are in the data's own units either way.",
            ),
            Option(
                "trust_input",
                False,
                None,
                [True, False],
                "Take as samples what would stop the fit: a code for a gap, a row counter, a row of totals.",
            ),
            Option(
                "keep_support",
                True,
                None,
                [True, False],
                "Keep fills within a column's bounds, such as 0 for an amount. Otherwise they are plain conditional means.",
            ),
        ],
    ),
}


class VerifierOptions:
    _kind: ClassVar[str] = "Verifier"

    def __init__(
        self,
        n_components: int | str | None = "auto",
        standardize: bool | str = "auto",
        length_norm: bool | str = "auto",
        *,
        within_shrinkage: float | str = "auto",
        between_shrinkage: float | str = "auto",
        between_target: str = "auto",
        rescale: bool | str = "auto",
        calibrate: bool = True,
        compatible_with: str | None = None,
        warp: str | None = "auto",
        kernel_features: int | str = "auto",
        random_state: Any = 0,
        tol: float = 1e-06,
        max_iter: int = 200,
        session_correlation: float | str = "auto",
        calibration: str = "auto",
        trust_input: bool = False,
        n_threads: int | None = None,
    ) -> None:
        """
        Parameters
        ----------
        n_components : int, 'auto' or None
            How many principal axes to keep. None keeps every one.
        standardize : bool, 'soft' or 'auto'
            Scale each column to unit variance. 'soft' then also draws in long tails.
        length_norm : bool or 'auto'
            Scale each centred vector to one length.
        within_shrinkage : float from 0 to 1 or 'auto'
            How far the within covariance is moved toward a multiple of I.
        between_shrinkage : float from 0 to 1 or 'auto'
            How far the between covariance is moved toward its target.
        between_target : 'identity', 'total' or 'auto'
            That target: a multiple of I, or of the total covariance.
        rescale : bool, 'kaldi' or 'auto'
            Scale each vector, in the model's coordinates, to the length that the model expects. 'kaldi'
            measures that length as Kaldi's scorer does.
        calibrate : bool
            Map the scores through a line fitted to held-out trials.
        compatible_with : None, 'kaldi' or 'pyannote'
            Choose only among what that format can express, so that an export succeeds.
        warp : 'auto', None, 'log' or 'rank'
            'log' takes logarithms of the positive columns. 'rank' maps each column through its training
            distribution to a normal one. 'auto' takes one where it wins clearly, unless a format is given.
        kernel_features : int or 'auto'
            How many features of a Gaussian kernel to append at most. 'auto' is as for the warp.
        random_state : int, generator or None
            Deals the identities into folds.
        tol : float
            The final fit's EM stops when a step gains less than this, in nats for each training cell.
        max_iter : int
            The most steps of that EM.
        session_correlation : float from 0 to 1 or 'auto'
            The share of an identity's variation that the samples of one recording session have in common.
            'auto' estimates it from the training rows' sessions, and is a cautious 0.35 without them.
        calibration : 'auto', 'line' or 'curve'
            'auto' is the line, but past what the held-out trials support a score grows only slowly. 'curve'
            may bend the whole line, and allows no embed.
        trust_input : bool
            Take a gap code, a row counter, a column that gives the label away or a row of zeros for a
            measurement, and believe every label.
        n_threads : int or None
            None uses every core.
        """
        self.n_components = n_components
        self.standardize = standardize
        self.length_norm = length_norm
        self.within_shrinkage = within_shrinkage
        self.between_shrinkage = between_shrinkage
        self.between_target = between_target
        self.rescale = rescale
        self.calibrate = calibrate
        self.compatible_with = compatible_with
        self.warp = warp
        self.kernel_features = kernel_features
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.session_correlation = session_correlation
        self.calibration = calibration
        self.trust_input = trust_input
        self.n_threads = n_threads


class JointBayesianOptions:
    _kind: ClassVar[str] = "JointBayesian"

    def __init__(
        self,
        method: str = "em",
        tol: float = 1e-09,
        max_iter: int | None = None,
        *,
        trust_input: bool = False,
        n_threads: int | None = None,
    ) -> None:
        """
        Parameters
        ----------
        method : 'em', 'paper' or 'scatter'
            Exact maximum likelihood; the update of Chen et al. (2012); or LDA's scatter matrices.
        tol : float
            EM stops when a step gains less than this, in nats for each training cell.
        max_iter : int or None
            The most steps. By default it is 1000 for 'em' and 5 for 'paper'.
        trust_input : bool
            Fit in spite of a gap code, a row counter, a column that gives the label away or fewer repeats
            than columns, and take a row of zeros for a measurement.
        n_threads : int or None
            None uses every core.
        """
        self.method = method
        self.tol = tol
        self.max_iter = max_iter
        self.trust_input = trust_input
        self.n_threads = n_threads


class ImputerOptions:
    _kind: ClassVar[str] = "Imputer"

    def __init__(
        self,
        n_clusters: int | str = "auto",
        warp: str | None = "auto",
        robust: bool = True,
        *,
        categorical: str | Sequence[str | int] = "auto",
        detection_limit: float | str | Sequence[float | None] | None = None,
        keep_support: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        trust_input: bool = False,
        random_state: Any = 0,
        groups: str | int | None = "auto",
        time: str | int | None = "auto",
        detection_curve: bool | str = "auto",
        n_threads: int | None = None,
    ) -> None:
        """
        Parameters
        ----------
        n_clusters : int or 'auto'
            The clusters of each mixture. 'auto' chooses on held-out cells.
        warp : 'auto', None, 'log' or 'rank'
            What the numbers go through before they are taken to be Gaussian. 'log' is for skewed columns
            that are never negative, and 'rank' gives normal scores.
        robust : bool
            Discount outlying cells. They are reported, and never changed.
        categorical : 'auto' or a list of names or positions
            Further columns to take as categories, such as numbers that are codes. Text and booleans always
            are, except for dates and text with too many different values.
        detection_limit : float, one float for each column, 'min' or None
            Every gap lies below this limit, unless it has one of its own. 'min' is each column's lowest
            value. The model keeps the limit for the rows that it is given later.
        keep_support : bool
            Keep to the values that a column can take: whole numbers, its codes, its floor and its ceiling.
            Otherwise fills are plain conditional means.
        add_indicator : bool
            Append a column of 0 and 1 for each column that had gaps in the fit, with 1 where it was filled.
        keep_empty_features : bool
            Fill a column in which nothing was observed with 0. Otherwise it stays empty.
        trust_input : bool
            Take for a measurement what would stop the fit: a code for a gap, or zeros among intensities.
        random_state : int, generator or None
            Seeds the held-out cells and the starts.
        groups : a column's name or position, 'auto' or None
            A column whose equal values mark related rows, such as a patient's visits. 'auto' tries columns
            of text with many repeated values. It holds only where held-out cells gain.
        time : a column's name or position, 'auto' or None
            A column of dates, times or numbers along which the rows drift. 'auto' tries columns of dates
            and times. It holds only where held-out cells gain.
        detection_curve : 'auto' or bool
            Whether the chance of a gap rises as the value falls, as in mass spectrometry. 'auto' says so
            where columns of one kind have more gaps the lower they are.
        n_threads : int or None
            None uses every core.
        """
        self.n_clusters = n_clusters
        self.warp = warp
        self.robust = robust
        self.categorical = categorical
        self.detection_limit = detection_limit
        self.keep_support = keep_support
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features
        self.trust_input = trust_input
        self.random_state = random_state
        self.groups = groups
        self.time = time
        self.detection_curve = detection_curve
        self.n_threads = n_threads


class PPCAOptions:
    _kind: ClassVar[str] = "PPCA"

    def __init__(
        self,
        n_components: int | str = "auto",
        method: str = "auto",
        standardize: bool | str = "auto",
        *,
        random_state: Any = 0,
        tol: float = 1e-09,
        max_iter: int = 1000,
        detection_limit: float | str | Sequence[float | None] | None = None,
        sparse: str | None = None,
        detection_curve: bool | str = "auto",
        trust_input: bool = False,
        keep_support: bool = True,
        diagnostics: bool = True,
        n_observations: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        """
        Parameters
        ----------
        n_components : int or 'auto'
            The rank. 'auto' uses Minka's evidence for complete rows and BIC for rows with gaps, which
            held-out cells check where rows are few. It can answer 0.
        method : 'auto', 'closed_form' or 'em'
            The closed form needs complete rows. EM takes gaps, and its cost is linear in the number of
            columns. 'auto' takes the cheaper.
        standardize : 'auto' or bool
            Fit columns scaled to unit variance. By default that is done where their units plainly differ.
            Results are in the data's own units either way.
        random_state : int, generator or None
            Seeds the start.
        tol : float
            With gaps, EM stops when a step promises less than this, in nats for each observed cell. Without
            them, it stops when the eigenvectors' relative residuals are below this.
        max_iter : int
            The most steps.
        detection_limit : float, one float for each column, 'min' or None
            Every gap lies below this limit, unless it has one of its own. 'min' is each column's lowest
            value. The model keeps the limit for the rows that it is given later.
        sparse : None or 'gaps'
            With 'gaps', the absent cells of a sparse matrix are gaps, and its stored zeros are values.
        detection_curve : 'auto' or bool
            Whether the chance of a gap rises as the value falls, as in mass spectrometry. 'auto' says so
            where columns of one kind have more gaps the lower they are.
        trust_input : bool
            Take as samples what would stop the fit: a code for a gap, a row counter, a row of totals.
        keep_support : bool
            Keep fills within a column's bounds, such as 0 for an amount. Otherwise they are plain
            conditional means.
        diagnostics : bool
            Try the fit on held-out rows, so that intervals and p-values hold, and keep the figures for a
            report. Otherwise the parameters are taken as known.
        n_observations : int or None
            The table is the covariance or correlation matrix of this many rows.
        n_threads : int or None
            None uses every core.
        """
        self.n_components = n_components
        self.method = method
        self.standardize = standardize
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.detection_limit = detection_limit
        self.sparse = sparse
        self.detection_curve = detection_curve
        self.trust_input = trust_input
        self.keep_support = keep_support
        self.diagnostics = diagnostics
        self.n_observations = n_observations
        self.n_threads = n_threads


class FactorAnalysisOptions:
    _kind: ClassVar[str] = "FactorAnalysis"

    def __init__(
        self,
        n_components: int | str = "auto",
        rotation: str | None = None,
        kaiser: bool = False,
        *,
        random_state: Any = 0,
        tol: float = 1e-09,
        max_iter: int = 1000,
        detection_limit: float | str | Sequence[float | None] | None = None,
        sparse: str | None = None,
        detection_curve: bool | str = "auto",
        trust_input: bool = False,
        keep_support: bool = True,
        diagnostics: bool = True,
        n_observations: int | None = None,
        n_threads: int | None = None,
    ) -> None:
        """
        Parameters
        ----------
        n_components : int or 'auto'
            The number of factors. 'auto' uses BIC, and can answer 0.
        rotation : None, 'varimax', 'quartimax', 'oblimin' or 'promax'
            Turns the loadings of the standardised columns so that they are easier to read. It changes no
            density or imputation. 'oblimin' and 'promax' let the factors correlate.
        kaiser : bool
            Kaiser's normalisation: the rotation weighs each column alike, as in SPSS and R's factanal.
        random_state : int, generator or None
            Seeds the restarts, which guard against local optima.
        tol : float
            The fit stops when a step promises less than this, in nats for each observed cell.
        max_iter : int
            The most steps from each start.
        detection_limit : float, one float for each column, 'min' or None
            Every gap lies below this limit, unless it has one of its own. 'min' is each column's lowest
            value. The model keeps the limit for the rows that it is given later.
        sparse : None or 'gaps'
            With 'gaps', the absent cells of a sparse matrix are gaps, and its stored zeros are values.
        detection_curve : 'auto' or bool
            Whether the chance of a gap rises as the value falls, as in mass spectrometry. 'auto' says so
            where columns of one kind have more gaps the lower they are.
        trust_input : bool
            Take as samples what would stop the fit: a code for a gap, a row counter, a row of totals.
        keep_support : bool
            Keep fills within a column's bounds, such as 0 for an amount. Otherwise they are plain
            conditional means.
        diagnostics : bool
            Try the fit on held-out rows, so that intervals and p-values hold, and keep the figures for a
            report. Otherwise the parameters are taken as known.
        n_observations : int or None
            The table is the covariance or correlation matrix of this many rows.
        n_threads : int or None
            None uses every core.
        """
        self.n_components = n_components
        self.rotation = rotation
        self.kaiser = kaiser
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.detection_limit = detection_limit
        self.sparse = sparse
        self.detection_curve = detection_curve
        self.trust_input = trust_input
        self.keep_support = keep_support
        self.diagnostics = diagnostics
        self.n_observations = n_observations
        self.n_threads = n_threads


class BayesianPCAOptions:
    _kind: ClassVar[str] = "BayesianPCA"

    def __init__(
        self,
        max_components: int | None = None,
        standardize: bool | str = "auto",
        random_state: Any = 0,
        *,
        tol: float = 1e-07,
        max_iter: int = 1000,
        detection_limit: float | str | Sequence[float | None] | None = None,
        sparse: str | None = None,
        detection_curve: bool | str = "auto",
        trust_input: bool = False,
        keep_support: bool = True,
        diagnostics: bool = True,
        n_threads: int | None = None,
    ) -> None:
        """
        Parameters
        ----------
        max_components : int or None
            The most components to keep. With None, the table's shape and its share of gaps set the limit.
        standardize : 'auto' or bool
            Fit columns scaled to unit variance. By default that is done where their units plainly differ.
            Results are in the data's own units either way.
        random_state : int, generator or None
            Seeds the start.
        tol : float
            The fit stops when a step raises the bound by less than this, in nats for each observed cell.
        max_iter : int
            The most steps.
        detection_limit : float, one float for each column, 'min' or None
            Every gap lies below this limit, unless it has one of its own. 'min' is each column's lowest
            value. The model keeps the limit for the rows that it is given later.
        sparse : None or 'gaps'
            With 'gaps', the absent cells of a sparse matrix are gaps, and its stored zeros are values.
        detection_curve : 'auto' or bool
            Whether the chance of a gap rises as the value falls, as in mass spectrometry. 'auto' says so
            where columns of one kind have more gaps the lower they are.
        trust_input : bool
            Take as samples what would stop the fit: a code for a gap, a row counter, a row of totals.
        keep_support : bool
            Keep fills within a column's bounds, such as 0 for an amount. Otherwise they are plain
            conditional means.
        diagnostics : bool
            Try the fit on held-out rows, so that intervals and p-values hold, and keep the figures for a
            report. Otherwise the parameters are taken as known.
        n_threads : int or None
            None uses every core.
        """
        self.max_components = max_components
        self.standardize = standardize
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.detection_limit = detection_limit
        self.sparse = sparse
        self.detection_curve = detection_curve
        self.trust_input = trust_input
        self.keep_support = keep_support
        self.diagnostics = diagnostics
        self.n_threads = n_threads


class MixturePPCAOptions:
    _kind: ClassVar[str] = "MixturePPCA"

    def __init__(
        self,
        n_clusters: int | str = "auto",
        n_components: int | str = "auto",
        noise: str = "shared",
        *,
        random_state: Any = 0,
        tol: float = 1e-05,
        max_iter: int = 1000,
        standardize: bool | str = "auto",
        trust_input: bool = False,
        keep_support: bool = True,
        n_threads: int | None = None,
    ) -> None:
        """
        Parameters
        ----------
        n_clusters : int or 'auto'
            The number of clusters. 'auto' uses BIC on a bounded sample of the rows.
        n_components : int or 'auto'
            The rank of every cluster. 'auto' uses BIC too.
        noise : 'shared' or 'diagonal'
            A cluster has one noise variance for all columns, as in PPCA, or one for each, as in factor
            analysis.
        random_state : int, generator or None
            Seeds the start.
        tol : float
            The fit stops when a step gains less than this, in nats for each observed cell.
        max_iter : int
            The most steps.
        standardize : 'auto' or bool
            Fit columns scaled to unit variance. By default that is done where their units plainly differ.
            Results are in the data's own units either way.
        trust_input : bool
            Take as samples what would stop the fit: a code for a gap, a row counter, a row of totals.
        keep_support : bool
            Keep fills within a column's bounds, such as 0 for an amount. Otherwise they are plain
            conditional means.
        n_threads : int or None
            None uses every core.
        """
        self.n_clusters = n_clusters
        self.n_components = n_components
        self.noise = noise
        self.random_state = random_state
        self.tol = tol
        self.max_iter = max_iter
        self.standardize = standardize
        self.trust_input = trust_input
        self.keep_support = keep_support
        self.n_threads = n_threads
