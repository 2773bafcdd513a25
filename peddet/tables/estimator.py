"""The search as a scikit-learn estimator."""

from collections import defaultdict
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from scipy.sparse import issparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, check_random_state, indexable
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
from typing_extensions import Self

from peddet.compute.threads import limited
from peddet.errors import warn
from peddet.files.upgrades import first_estimator_state
from peddet.search import objectives
from peddet.search.fitness import Rows
from peddet.search.front import Front
from peddet.search.recipe import SearchRecipe
from peddet.search.run_folder import Checkpoints
from peddet.tables import members, rates, searching
from peddet.tables.model import Decision, TableModel
from peddet.tables.splitting import Division, Sample, divide

GENERATIONS = 25
CROSS_VALIDATED_GENERATIONS = 6  # each SVM costs several fits, and has few genes
MAX_SPARSE_CELLS = 50_000_000

_MAY_CHANGE_ON_A_WARM_START = ("generations", "choose", "max_fpr", "max_fnr", "max_sv", "refit", "max_time")
_DO_NOT_CHANGE_THE_RESULT = ("n_jobs", "verbose", "warm_start")


class ParetoSVC(ClassifierMixin, BaseEstimator):
    """A two-class Gaussian SVM whose hyperparameters NSGA-II searches for several objectives at once.

    It standardises the features itself. With up to 2,000 rows, or under 100 in a class, error rates are
    cross-validated. A larger table is split four ways: to train, to steer the search, to select the front and to
    check it. Equal rows stay on one side of every split.

    Args:
        kernel: "isotropic", "diagonal" or "full".
        objectives: names such as "fpr", "fnr", "sv", "cv-error", "features" or "radius-margin", names of
            scikit-learn's scorers, or scorers themselves. "f1" is a radius-margin term, not the F1 score.
        choose: which member predicts: "best", "t-rm", "t-dm" or "knee".
        population: SVMs in a generation.
        generations: how many generations follow the initial grid. None is 25, or 6 where the rates are cross-validated.
        select_features: search a mask of features. The objectives "features" and "cost" imply it.
        cv: a number of folds, or a splitter, which is then used at any size of table.
        refit: train the chosen member on all rows. Without it, it is exactly the SVM in `front_`.
        max_fpr: the highest false positive rate, from 0 to 1, that the chosen member may have on held-out rows.
        max_fnr: the same for the false negative rate.
        max_sv: the most support vectors that the fitted SVM may have.
        class_weight: what an error on a row of each class costs, as a dict or "balanced". With None, "best"
            weighs the two error rates equally.
        pos_label: the class that "fpr" and "fnr" call positive. None is the second of `classes_`.
        max_time: about how many seconds `fit` may take. The result then depends on the machine.
        warm_start: let `fit` go on with its last search, if only `generations` or the choice has changed.
        verbose: whether to show a progress bar. With None, one appears after five seconds.
        n_jobs: threads, counted as in scikit-learn. The result does not depend on it.
        random_state: decides the split and the search.

    Attributes:
        front_: a numpy record array with a row for each non-dominated SVM. Its rates were used to select it,
            so they are optimistic.
        scales_: each member's kernel scale for each standardised feature, in the order of `front_`.
        history_: a record array of every SVM that the search measured.
        member_: the row of `front_` that predicts.
        held_out_: "fpr" and "fnr" on rows that were not used for selection, and their 95% intervals "fpr_interval"
            and "fnr_interval".
        n_support_: the support vectors of each class.
        used_features_: a boolean mask of the features that the SVM reads.
        classes_: the two labels, sorted.

    Example:
        >>> import peddet
        >>> X, y = [[k] for k in range(40)], [0] * 20 + [1] * 20
        >>> search = peddet.ParetoSVC(generations=0, max_sv=10, random_state=0).fit(X, y)
        >>> search.predict([[3], [36]]), bool(search.n_support_.sum() <= 10)
        (array([0, 1]), True)
    """

    _train: Rows  # of the front's SVMs
    _rows: Rows  # of the chosen one
    _outer: list[searching.OuterSearch]
    _extern: Rows | None

    def __init__(
        self,
        kernel: str = "diagonal",
        *,
        objectives: searching.Objectives = objectives.DEFAULT,
        choose: str = "best",
        population: int = 24,
        generations: int | None = None,
        select_features: bool = False,
        cv: Any = 5,
        refit: bool = True,
        max_fpr: float | None = None,
        max_fnr: float | None = None,
        max_sv: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        pos_label: Any = None,
        max_time: float | None = None,
        warm_start: bool = False,
        verbose: bool | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.kernel = kernel
        self.objectives = objectives
        self.choose = choose
        self.population = population
        self.generations = generations
        self.select_features = select_features
        self.cv = cv
        self.refit = refit
        self.max_fpr = max_fpr
        self.max_fnr = max_fnr
        self.max_sv = max_sv
        self.class_weight = class_weight
        self.pos_label = pos_label
        self.max_time = max_time
        self.warm_start = warm_start
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search, and choose a member.

        Args:
            X: (rows, features) numbers. A sparse matrix is made dense, up to 50 million cells.
            y: each row's class, of two.
            groups: rows that share a value stay on one side of every split.
            sample_weight: how much each row counts, in training and in the error rates.

        Returns:
            This estimator.

        Example:
            >>> import peddet
            >>> X, y = [[k] for k in range(40)], [0] * 20 + [1] * 20
            >>> peddet.ParetoSVC(generations=0, random_state=0).fit(X, y).held_out_["fpr"] < 0.2
            True
        """
        self._check_numbers()
        goals, custom = searching.parse(self.objectives)
        members.check_limits(self._limits(), goals)
        if advice := objectives.f1_advice(goals):
            warn("ParetoSVC", f'{advice}; for the F1 score, give sklearn.metrics.get_scorer("f1")')
        features, labels = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        self._find_classes(labels)
        sample, miss_weight = self._sample(_dense(features), labels, groups, sample_weight, goals)
        self._start_or_go_on(sample, goals)
        recipe = self._recipe(goals, sample)
        X, y = indexable(X if hasattr(X, "shape") else features, y if hasattr(y, "iloc") else labels)
        on_rows = {
            name: searching.ScorerOnRows(scorer, X, y, self._standardised, self.classes_, self._sign)
            for name, scorer in custom.items()
        }
        division = divide(sample, goals, recipe, miss_weight=miss_weight, scorers=on_rows)
        self._search(division, recipe)
        return self.select()

    def select(self, id: int | None = None, *, choose: str | None = None, **limits: float | None) -> Self:
        """Switch to another member of `front_`, without searching again.

        Args:
            id: the member's value in `front_["id"]`. Of the estimator's own limits, only `max_sv` then applies.
            choose: a rule in place of the estimator's own.
            limits: any of max_fpr, max_fnr, max_sv and max_features, in place of the estimator's own. The rule
                chooses among the members within them. If none is within max_sv, one is compressed to that size.

        Returns:
            This estimator.

        Example:
            >>> import peddet
            >>> X, y = [[k] for k in range(40)], [0] * 20 + [1] * 20
            >>> search = peddet.ParetoSVC(generations=0, random_state=0).fit(X, y)
            >>> int(search.select(max_sv=2).n_support_.sum())
            2
        """
        check_is_fitted(self, "front_", msg="This %(name)s has no front to select from; call fit first.")
        own = self._limits() if id is None else {name: v for name, v in self._limits().items() if name == "max_sv"}
        given = {name: limit for name, limit in {**own, **limits}.items() if limit is not None}
        members.check_limits(given, self._goals)
        selection = members.Selection(SearchRecipe(choose=choose or self.choose).choose, given, id)
        with limited():
            chosen = members.choose(Front(self.front_, self._settings), self._goals, selection, self._train, self._rows)
            unseen, scores = self._score_unseen_rows(selection, chosen)
            on_training_rows = chosen.settings.scores(chosen.svm, self._rows)
        self.member_ = chosen.member
        self.held_out_ = _held_out(*rates.rates_of(unseen, scores))
        self._adopt(members.decision_of(chosen.settings, chosen.svm, self._scaling))
        if len(np.unique(unseen.labels)) < 2:
            unseen, scores = self._rows, on_training_rows
        self._log_odds_slope: float | None = rates.log_odds_slope(unseen, scores)
        if len(np.unique(on_training_rows > 0)) < 2:
            remedy = 'choose another, or add "fpr" and "fnr" to the objectives'
            warn("ParetoSVC", f"member {chosen.member['id']} is constant: it gives every row the same class; {remedy}")
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The SVM's scores.

        Args:
            X: (rows, features) numbers.

        Returns:
            A score for each row, which is positive for `classes_[1]` whatever `pos_label` is.

        Example:
            >>> import peddet
            >>> X, y = [[k] for k in range(40)], [0] * 20 + [1] * 20
            >>> peddet.ParetoSVC(generations=0, random_state=0).fit(X, y).decision_function([[3], [36]]) > 0
            array([False,  True])
        """
        check_is_fitted(self, "used_features_")
        features = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return self._sign * self._decision.scores(_dense(features[:, self._decision.used]))

    def predict(self, X: Any) -> np.ndarray:
        """Classify rows.

        Args:
            X: (rows, features) numbers.

        Returns:
            One of `classes_` for each row.

        Example:
            >>> import peddet
            >>> X, y = [[k] for k in range(40)], ["cold"] * 20 + ["warm"] * 20
            >>> peddet.ParetoSVC(generations=0, random_state=0).fit(X, y).predict([[3], [36]]).tolist()
            ['cold', 'warm']
        """
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities from a sigmoid of the scores, whose slope is fitted on held-out rows.

        They are one half at the SVM's threshold, so they agree with `predict`. As with a logistic regression that
        has class weights, they hold for classes as common as that threshold implies.

        Args:
            X: (rows, features) numbers.

        Returns:
            (rows, 2) probabilities, in the order of `classes_`.

        Example:
            >>> import peddet
            >>> X, y = [[k] for k in range(40)], [0] * 20 + [1] * 20
            >>> peddet.ParetoSVC(generations=0, random_state=0).fit(X, y).predict_proba([[3]]).round()
            array([[1., 0.]])
        """
        scores = self.decision_function(X)
        if self._log_odds_slope is None:
            raise ValueError("this model was stored without probabilities; select its member again")
        return expit(self._log_odds_slope * np.column_stack([-scores, scores]))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a model that `peddet optimize` or `peddet select` made from a table.

        Args:
            path: the model file.

        Returns:
            An estimator that predicts, and has no front. Its classes are numbers if the table's were.

        Example:
            >>> import peddet
            >>> peddet.ParetoSVC.load("missing.npz")
            Traceback (most recent call last):
            peddet.errors.MissingError: missing.npz: no such file; check the path
        """
        model = TableModel.load(Path(path))
        labels = model.typed_classes
        loaded = cls(pos_label=labels[1].item())
        loaded._find_classes(labels, checked=True)
        loaded.n_features_in_ = len(model.names)
        if model.has_own_names:
            loaded.feature_names_in_ = np.array(model.names, object)
        loaded._log_odds_slope = model.log_odds_slope
        loaded._adopt(model.decision)
        return loaded

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "max_sv" in state:
            super().__setstate__(state)
            return
        super().__setstate__(first_estimator_state(state, ParetoSVC().get_params()))
        if "_decision" in state:
            self._adopt(self._decision)

    def _check_numbers(self) -> None:
        minima = {"population": 2}
        if self.generations is not None:
            minima["generations"] = 0
        if isinstance(self.cv, Real):
            minima["cv"] = 2
        for name, least in minima.items():
            value = getattr(self, name)
            if not (isinstance(value, Integral) and int(value) >= least):
                raise ValueError(f"{name} must be a whole number from {least}, got {value!r}")
        if self.max_time is not None and not self.max_time > 0:
            raise ValueError(f"max_time must be a positive number of seconds, got {self.max_time!r}")

    def _limits(self) -> dict[str, float]:
        limits = {"max_fpr": self.max_fpr, "max_fnr": self.max_fnr, "max_sv": self.max_sv}
        return {name: limit for name, limit in limits.items() if limit is not None}

    def _find_classes(self, y: np.ndarray, checked: bool = False) -> None:
        if not checked:
            check_classification_targets(y)
            if type_of_target(y) != "binary":
                raise ValueError("Only binary classification is supported. For more classes use OneVsRestClassifier.")
        self.classes_ = np.unique(y)
        first, *others = self.classes_.tolist()
        if not others:
            raise ValueError(f"expected two classes, got 1 class: {first!r}")
        if self.pos_label not in (None, first, *others):
            raise ValueError(f"pos_label must be {first!r} or {others[0]!r}, got {self.pos_label!r}")
        self._sign = -1 if self.pos_label == first else 1

    def _sample(
        self, features: np.ndarray, y: np.ndarray, groups: Any, sample_weight: Any, goals: tuple[str, ...]
    ) -> tuple[Sample, float]:
        """The rows, and the weight of the false negative rate against the false positive rate."""
        positive = y == self.classes_[1 if self._sign > 0 else 0]
        weights = np.ones(len(y)) if sample_weight is None else _checked_weights(sample_weight, y)
        if groups is not None:
            groups = column_or_1d(groups)
            check_consistent_length(y, groups)
        costs = weights * compute_sample_weight(self.class_weight, y)
        miss_weight = 0.5
        if isinstance(self.class_weight, dict):
            miss_weight = float(np.clip(costs[positive].sum() / costs.sum(), 0.001, 0.999))
        # A search for both rates covers every ratio of costs anyway, so class weights only choose among its members.
        if not {"fpr", "fnr"} & set(goals):
            weights = costs
        splits = None
        if not isinstance(self.cv, Integral):
            splits = check_cv(self.cv, y, classifier=True).split(features, y, groups)
        has_scorer = not set(goals) <= set(objectives.COLUMNS)  # which must be shown every row
        return Sample.of(features, positive, weights, groups, splits, may_merge=not has_scorer), miss_weight

    def _standardised(self, X: Any) -> np.ndarray:
        features = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return self._scaling.apply(_dense(features)).astype(np.float32)

    def _start_or_go_on(self, sample: Sample, goals: tuple[str, ...]) -> None:
        free = (*_MAY_CHANGE_ON_A_WARM_START, *_DO_NOT_CHANGE_THE_RESULT, "cv", "objectives", "random_state")
        fixed = {name: value for name, value in self.get_params(deep=False).items() if name not in free}
        numbers = [value for value in (self.cv, self.random_state) if isinstance(value, Integral)]
        fingerprint = joblib.hash((vars(sample), goals, fixed, numbers))
        if not (self.warm_start and getattr(self, "_fingerprint", None) == fingerprint):
            self._fingerprint = fingerprint
            self._seed = int(check_random_state(self.random_state).randint(2**31))
            self._checkpoints: defaultdict[int, Checkpoints] = defaultdict(Checkpoints)

    def _recipe(self, goals: tuple[str, ...], sample: Sample) -> SearchRecipe:
        built_in = [name for name in goals if name in objectives.COLUMNS]
        masked = self.select_features or objectives.COUNTING_FEATURES & set(goals)
        few_genes = sample.uses_folds and objectives.needs_held_out_rows(goals) and not masked and self.kernel != "full"
        usual = CROSS_VALIDATED_GENERATIONS if few_genes else GENERATIONS
        return SearchRecipe(
            seed=self._seed,
            objectives=",".join(built_in or objectives.DEFAULT),
            folds=int(self.cv) if isinstance(self.cv, Integral) else SearchRecipe.folds,
            kernel=self.kernel,
            select_features=self.select_features,
            population=self.population,
            generations=usual if self.generations is None else self.generations,
            choose=self.choose,
        )

    def _search(self, division: Division, recipe: SearchRecipe) -> None:
        problem = division.problem
        self._scaling = division.scaling
        jobs = joblib.effective_n_jobs(self.n_jobs)
        checkpoints = [self._checkpoints[number] for number in range(1 + len(division.outer))]
        with limited():
            searched = searching.search(
                problem, division.outer, recipe, checkpoints, jobs=jobs, max_time=self.max_time, verbose=self.verbose
            )
            front = members.judge(searched.front, problem, None, jobs)
        self.front_ = front.table
        self.scales_ = np.array([member.feature_scales for member in front.members])
        self.history_ = searched.history
        self._goals = problem.objectives
        self._settings = front.settings
        self._train = problem.train
        self._rows = division.rows if self.refit else problem.train
        self._outer = searched.outer
        self._extern = division.extern

    def _score_unseen_rows(self, selection: members.Selection, chosen: members.Chosen) -> tuple[Rows, np.ndarray]:
        """Rows, with scores from SVMs that neither trained on them nor were chosen by them."""
        if self._extern:
            front = Front(self.front_, self._settings)
            by_id = members.Selection(selection.rule, selection.limits, int(chosen.member["id"]))
            svm = members.choose(front, self._goals, by_id, self._train, self._train).svm
            return self._extern, chosen.settings.scores(svm, self._extern)
        rows, scores = [self._train[:0]], [np.empty(0)]
        for outer in self._outer:
            problem = outer.problem(self._train, self._goals)
            twin = members.counterpart(
                outer.front, problem, selection, chosen.member, len(problem.train) / len(self._train)
            )
            rows.append(self._train[outer.fold[1]])
            scores.append(twin.settings.scores(twin.svm, rows[-1]))
        return Rows.joined(rows), np.concatenate(scores)

    def _adopt(self, decision: Decision) -> None:
        self._decision = decision
        self.used_features_ = decision.used
        of_second_class = self._sign * decision.svm.coefficients > 0
        self.n_support_ = np.bincount(of_second_class, minlength=2).astype(np.int32)


def _held_out(fpr: rates.Rate, fnr: rates.Rate) -> dict[str, Any]:
    return {"fpr": fpr.rate, "fnr": fnr.rate, "fpr_interval": fpr.interval, "fnr_interval": fnr.interval}


def _dense(features: Any) -> np.ndarray:
    if not issparse(features):
        return features
    rows, columns = features.shape
    if rows * columns > MAX_SPARSE_CELLS:
        raise ValueError(
            f"sparse input is made dense, which is limited to {MAX_SPARSE_CELLS:,} cells, and X has {rows:,} x "
            f"{columns:,}; give fewer rows at a time, or reduce the features with TruncatedSVD"
        )
    return features.toarray()


def _checked_weights(sample_weight: Any, y: np.ndarray) -> np.ndarray:
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != y.shape:
        raise ValueError(f"sample_weight must have the shape {y.shape}, got {weights.shape}")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor all zero")
    return weights
