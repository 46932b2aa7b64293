"""Quantifiers made of many: on different samples, or with different classifiers."""

from collections.abc import Sequence
from dataclasses import field, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from sklearn.base import clone

from priorshift import metrics
from priorshift._progress import progress
from priorshift._typing import Floats, Integers, Table
from priorshift.backend import parts
from priorshift.backend.batch import Bags
from priorshift.estimation.calibration import as_probabilities
from priorshift.estimation.committees import Choice, NearestHistogram, NearestPrevalence
from priorshift.estimation.representations import Encoding, Representation
from priorshift.inputs.classifiers import Scoring, fit_scorer
from priorshift.inputs.labels import Labels
from priorshift.inputs.parameters import check_choice, check_integer
from priorshift.inputs.scores import Scores
from priorshift.inputs.sources import Audit, Source
from priorshift.inputs.stock_classifiers import Stock
from priorshift.inputs.tables import take_rows
from priorshift.methods.audit_base import ScoreQuantifier
from priorshift.methods.base import CompositeQuantifier, Quantifier, quantifier
from priorshift.methods.counting import ACC, PACC
from priorshift.methods.emq import EMQ
from priorshift.methods.fitted import Fitted
from priorshift.methods.matching import DistributionMatching
from priorshift.methods.members import (
    CheckedScores,
    Judge,
    RelaySource,
    assemble,
    draw_samples,
    fit_on_samples,
    scorer_of,
    setting_of,
)

Policy: TypeAlias = Literal["mean", "accuracy", "prevalence", "distribution"]


@quantifier
class Ensemble(CompositeQuantifier):
    """The mean of copies of a quantifier, each fitted on a resample with a random class mix.

    From Perez-Gallego et al. (Information Fusion 2019). Each copy trains its own classifier, but
    frozen or precomputed scores are read once and shared.

    Parameters
    ----------
    quantifier : quantifier, optional
        By default `PACC`, with logistic regression on standardised features or on a text's words.
    n_members : int
    policy : {"mean", "accuracy", "prevalence", "distribution"}
        Which members are averaged: all; those with the lowest ``error`` on the others' samples; or,
        for each bag, those whose sample is nearest to it in estimated mix or in score histograms.
    n_kept : int, optional
        How many members the last three policies keep; by default, half.
    error : str or callable
        For the ``"accuracy"`` policy: one of `priorshift.metrics`, or its name.
    min_per_class : int
        Every sample holds at least this many distinct items of each class.
    n_jobs : int, optional
        How many members are fitted at once.
    random_state : int, optional
        Seeds the samples, and the members.

    Examples
    --------
    >>> import priorshift as ps
    >>> q = ps.Ensemble(ps.PACC("precomputed"), policy="prevalence")
    >>> q = q.fit([0.15] * 20 + [0.85] * 20, [0] * 20 + [1] * 20)
    >>> q.predict([0.15] * 7 + [0.85] * 3).round(2)
    array([0.7, 0.3])
    """

    quantifier: Any = field(default=None, kw_only=False)
    n_members: int = 50
    policy: Policy = "mean"
    n_kept: int | None = None
    error: Any = "ae"
    min_per_class: int = 5
    n_jobs: int | None = None
    random_state: int | None = 0

    def _members(self) -> Sequence[Any]:
        return [self.quantifier]

    def _fit(self, X: Table, labels: Labels) -> Fitted:
        base = self.quantifier
        shared: Stock | CheckedScores | None = None
        if base is None:
            shared = Stock.fit(X, labels)
            base, X = PACC(shared.linear()), shared.rows(X)
        elif not isinstance(base, Quantifier):
            raise TypeError(
                f"Ensemble needs a priorshift quantifier, such as PACC(); got {base!r}."
            )
        else:
            base._read_labels(X, labels.classes[labels.codes])
            if (scoring := self._scoring_of(base)) and scoring.is_external:
                source, audit = fit_scorer(scoring, X, labels)
                shared = CheckedScores(source, audit.steps)
                base, X = _reading(base, audit), audit.values
        return _relayed(shared, self._fit_copies(base, X, labels))

    def _fit_copies(self, base: Quantifier, X: Table, labels: Labels) -> Fitted:
        policy = check_choice("policy", self.policy, get_args(Policy))
        measure = metrics._resolve(self.error)
        count = check_integer("n_members", self.n_members, 1 if policy == "mean" else 2)
        n_kept = (count + 1) // 2 if self.n_kept is None else self.n_kept
        check_integer("n_kept", n_kept, 1, count)

        rng = np.random.default_rng(self.random_state)
        samples = draw_samples(
            labels, count, check_integer("min_per_class", self.min_per_class), rng
        )
        mixes = np.array([labels.take(rows).prevalence for rows in samples])
        copies = [_seeded(base, int(seed)) for seed in rng.integers(2**31, size=count)]
        members = fit_on_samples(copies, X, labels, samples, self.n_jobs)

        judge = self._fit_judge(base, members[0].source, X, labels)
        choice: Choice | None = None
        if policy == "accuracy":
            errors = _errors_on_other_samples(members, X, samples, mixes, measure)
            members = [members[k] for k in np.argsort(errors, kind="stable")[:n_kept]]
        elif policy == "prevalence":
            choice = NearestPrevalence(n_kept, mixes)
        elif policy == "distribution":
            assert judge is not None
            width = judge.source.rows(take_rows(X, np.arange(1))).shape[1]
            choice = NearestHistogram.fit(n_kept, width, judge.audit, samples)
        return assemble(members, X, "mean", judge, choice)

    def _scoring_of(self, base: Quantifier) -> Scoring | None:
        inner = scorer_of(base)
        if not isinstance(inner, ScoreQuantifier):
            return None
        scoring = inner._scoring()
        return scoring._replace(output="scores") if self.policy == "distribution" else scoring

    def _fit_judge(self, base: Quantifier, own: Source, X: Table, labels: Labels) -> Judge | None:
        """The scores that the members share, or else a classifier trained on everything."""
        scoring = self._scoring_of(base)
        if scoring and scoring.is_external:
            return Judge(own, Audit.read(own, own.rows(X), labels))
        if scoring:
            return Judge(*fit_scorer(scoring._replace(cv=5), X, labels, self.n_jobs))
        if self.policy != "distribution":
            return None
        stock = Stock.fit(X, labels)
        scoring = Scoring(stock.linear(), "scores", 5, None)
        source, audit = fit_scorer(scoring, stock.rows(X), labels, self.n_jobs)
        return Judge(RelaySource(stock, source), audit)


def _relayed(shared: Stock | CheckedScores | None, fitted: Fitted) -> Fitted:
    return fitted if shared is None else replace(fitted, source=RelaySource(shared, fitted.source))


def _reading(base: Quantifier, audit: Audit) -> Quantifier:
    """A copy of ``base`` that takes the audit's values as its X."""
    scores = Scores(
        "margin" if audit.has_margins else "proba",
        positive=audit.labels.classes[audit.positive].item(),
        prior=None if audit.prior is None else audit.prior.tolist(),
    )
    copy = clone(base)
    scorer_of(copy).set_params(classifier=scores, cv=None)
    return copy


def _seeded(base: Quantifier, seed: int) -> Quantifier:
    copy = clone(base)
    return copy.set_params(random_state=seed) if hasattr(copy, "random_state") else copy


def _errors_on_other_samples(
    members: list[Fitted], X: Table, samples: Integers, mixes: Floats, measure: metrics._Measure
) -> Floats:
    count, size = samples.shape
    errors = np.empty(count)
    with progress("Testing members", count) as bar:
        for k, member in enumerate(members):
            others = np.arange(count) != k
            bags = Bags(member.source.rows(X), np.arange(count) * size, samples[others].ravel())
            errors[k] = measure(mixes[others], member.solve(bags).shares, size).mean()
            bar.advance()
    return errors


class _AbovePrior(Representation):
    """The share of items whose probability of each class is above its prior (Friedman, 2014)."""

    def _encode(self, audit: Audit) -> Encoding:
        audit, n = as_probabilities(audit), audit.n_classes
        prior = audit.labels.prevalence if audit.prior is None else audit.prior
        above = parts.Intervals(n, np.arange(n), np.nextafter(prior, 1), np.full(n, np.inf))
        return Encoding.of(audit, above)


@quantifier
class _MedianOfClassifiers(CompositeQuantifier):
    classifiers: Sequence[Any] | Literal["published"] | None = field(default=None, kw_only=False)
    cv: Any = 5
    n_jobs: int | None = None
    random_state: int | None = 0

    def _readers(self) -> Sequence[Any]:
        return self.classifiers if isinstance(self.classifiers, list | tuple) else [None]

    def _fit(self, X: Table, labels: Labels) -> Fitted:
        methods = self._members()
        for method in methods:
            self._check_method(method)
            method._read_labels(X, labels.classes[labels.codes])
        given = self.classifiers
        if given is None or (isinstance(given, str) and given == "published"):
            stock = Stock.fit(X, labels)
            chosen = (stock.quick if given is None else stock.published)(self.random_state)
            return _relayed(stock, self._fit_pairs(chosen, methods, stock.rows(X), labels))
        if not (isinstance(given, list | tuple) and given):
            raise TypeError(
                f'classifiers must be a list of one or more, "published" or None; got {given!r}.'
            )
        return self._fit_pairs(given, methods, X, labels)

    def _fit_pairs(
        self, classifiers: Sequence[Any], methods: Sequence[Any], X: Table, labels: Labels
    ) -> Fitted:
        members, scored = [], {}
        with progress("Fitting classifiers", len(classifiers)) as bar:
            for classifier in classifiers:
                pairs = [clone(method).set_params(classifier=classifier) for method in methods]
                if (setting := setting_of(classifier)) not in scored:
                    # Counting methods take the highest score, so one output serves them all.
                    scoring = Scoring(classifier, "scores", self.cv, self.random_state)
                    self._check_held_out(scoring, pairs)
                    scored[setting] = fit_scorer(scoring, X, labels, self.n_jobs)
                members += [pair._fit_audit(*scored[setting]) for pair in pairs]
                bar.advance()
        return assemble(members, X, "median", Judge(*next(iter(scored.values()))))

    def _check_method(self, method: Any) -> None:
        name = type(self).__name__
        if not isinstance(method, ScoreQuantifier) or type(method)._fit is not ScoreQuantifier._fit:
            raise TypeError(
                f"{name} needs quantifiers that work on a classifier's scores alone, such as "
                f"PACC() or EMQ(); got {method!r}."
            )
        if method.classifier is not None:
            raise ValueError(
                f"{name} supplies the classifiers, but {method!r} has its own. Move it to "
                f"{name}(classifiers=[...])."
            )

    def _check_held_out(self, scoring: Scoring, pairs: list[ScoreQuantifier]) -> None:
        without_folds = scoring.cv is None and not scoring.is_external
        if without_folds and any(pair._needs_held_out_scores() for pair in pairs):
            raise ValueError(
                f"{type(self).__name__} needs held-out scores here, so cv cannot be None."
            )


@quantifier
class MCSQ(_MedianOfClassifiers):
    """Many classifiers, a single quantifier (Donyavi, Serapiao and Batista, IEEE TKDE 2024).

    The answer is each class's median over the classifiers, normalised. The authors' setting is
    ``MCSQ("published", cv=10)``, which takes minutes to fit where the default takes seconds.

    Parameters
    ----------
    classifiers : list or "published", optional
        Each entry is whatever `PACC` takes as its classifier. By default, logistic regression and
        two forests; for text or sparse counts, logistic regression, a linear SVM and naive Bayes.
    quantifier : quantifier, optional
        A method that works on scores, given without a classifier; ``PACC()`` by default.
    cv, n_jobs, random_state
        As for `PACC`. They replace the quantifier's own in training the classifiers.

    Examples
    --------
    >>> import priorshift as ps
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> q = ps.MCSQ([LogisticRegression(), DecisionTreeClassifier()], quantifier=ps.ACC())
    >>> q = q.fit([[0.0]] * 10 + [[4.0]] * 10, [0] * 10 + [1] * 10)
    >>> q.predict([[0.0]] * 7 + [[4.0]] * 3).round(2)
    array([0.7, 0.3])
    """

    quantifier: Any = None

    def _members(self) -> Sequence[Any]:
        return [PACC() if self.quantifier is None else self.quantifier]


@quantifier
class MCMQ(_MedianOfClassifiers):
    """Many classifiers, many quantifiers: `MCSQ`, with the median over every pair of the two.

    Each classifier is trained and applied once, however many quantifiers there are.

    Parameters
    ----------
    quantifiers : list of quantifiers, optional
        By default `EMQ`, `ACC`, `PACC` and Friedman's method, which matches the share of items
        whose probability of each class is above that class's prior.
    classifiers, cv, n_jobs, random_state
        As for `MCSQ`.

    Examples
    --------
    >>> import priorshift as ps
    >>> q = ps.MCMQ(["precomputed"], quantifiers=[ps.ACC(), ps.PACC(), ps.HDy()])
    >>> q.fit([0.15, 0.85], [0, 1]).predict([0.15] * 7 + [0.85] * 3).round(2)
    array([0.7, 0.3])
    """

    quantifiers: Sequence[Any] | None = None

    def _members(self) -> Sequence[Any]:
        if self.quantifiers is None:
            return [EMQ(), ACC(), PACC(), DistributionMatching(representation=_AbovePrior())]
        if not (isinstance(self.quantifiers, list | tuple) and self.quantifiers):
            raise TypeError(f"quantifiers must be a list of one or more; got {self.quantifiers!r}.")
        return self.quantifiers
