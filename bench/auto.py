"""AutoQuantifier's error over that of QuaPy's default KDEy-ML, with the same classifier and bags.

QuaPy takes up to a second a bag, so it answers only a few bags of each set, to show that our KDEyML
gives its answers. Ours then stands in for it on all the bags.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from time import process_time

import numpy as np
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.preprocessing import StandardScaler

import data
import peers
import priorshift as ps
import real_sets
from table import Table, duration, print_machine

# AutoQuantifier was developed on other sets than these.
TABLES = (
    *("australian", "magic", "mammographic", "ring", "titanic", "twonorm"),
    *("splice", "marketing", "optdigits", "texture", "vowel", "letter"),
)
TEXTS = ("movie_snippets", "banking77")
CLASSIFIERS = {"logistic": data.classifier(), "forest": RandomForestClassifier(50, random_state=0)}
BAG_SIZES = (100, 1000)
CHECKED_BAGS = 3
ERRORS = ("ae", "rae")


def splits(name: str, options: argparse.Namespace) -> Iterator[data.Split]:
    """Scores on random halves of a set. A small set is split more often, as it varies more."""
    X, y = real_sets.read(name, options.texts)
    labels = np.unique(y, return_inverse=True)[1]
    for seed in range(int(np.clip(20_000 // len(X), 1, 10))):
        train, pool, y, y_pool = train_test_split(
            X, labels, test_size=0.5, stratify=labels, random_state=seed
        )
        encoder = TfidfVectorizer(min_df=2, sublinear_tf=True) if X.ndim == 1 else StandardScaler()
        train, pool = encoder.fit_transform(train), encoder.transform(pool)
        classifier = clone(CLASSIFIERS[options.classifier])
        held_out = cross_val_predict(classifier, train, y, cv=5, method="predict_proba")
        yield data.Split(held_out, y, classifier.fit(train, y).predict_proba(pool), y_pool)


def measure(split: data.Split, n_bags: int) -> Iterator[tuple[str, float]]:
    """Errors as ratios to KDEyML's, for each bag size; a fit's time; and the gap to QuaPy."""
    # Declaring the prior gives what a quantifier knows of a classifier that it trained itself.
    known, training = ps.Scores(prior=split.train_prevalence), (split.train, split.train_labels)
    baseline, emq = ps.KDEyML(known).fit(*training), ps.EMQ(known).fit(*training)
    quapy, contenders = peers.quapy("KDEyML", split), {}
    for error in ERRORS:
        start = process_time()
        contenders["auto", error] = ps.AutoQuantifier(known, error=error).fit(*training)
        yield "fit", process_time() - start
        contenders["unknown", error] = ps.AutoQuantifier("precomputed", error=error).fit(*training)
        contenders["emq", error] = emq

    for size in BAG_SIZES:
        indices, truth = data.draw_bags(split.pool_labels, size, n_bags)
        theirs = baseline.predict_bags(split.pool, indices)
        for (name, error), quantifier in contenders.items():
            metric, settings = (
                getattr(ps.metrics, error),
                {"bag_size": size} if error == "rae" else {},
            )
            ours = quantifier.predict_bags(split.pool, indices)
            errors = [metric(truth, shares, **settings).mean() for shares in (ours, theirs)]
            yield f"{name} {error}", errors[0] / errors[1]
        if size == BAG_SIZES[0]:
            real = [quapy(split.pool[rows]) for rows in indices[:CHECKED_BAGS]]
            yield "gap", np.abs(real - theirs[:CHECKED_BAGS]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=Path, help=real_sets.FOLDER_HELP)
    parser.add_argument("--classifier", choices=list(CLASSIFIERS), default="logistic")
    parser.add_argument("--bags", type=int, default=500, help="for each split and bag size")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ps.QuantificationWarning)
    print_machine()

    titles = {"auto": "Auto", "unknown": "Prior unknown", "emq": "EMQ"}
    columns = {
        f"{name} {error}": f"{title}: {error.upper()}"
        for name, title in titles.items()
        for error in ERRORS
    }
    table = Table({"Data (classes)": 20} | dict.fromkeys([*columns.values(), "Fit", "Gap"], 7))
    rows = []
    for name in (*TABLES, *(TEXTS if options.texts else ())):
        found = defaultdict(list)
        for split in splits(name, options):
            for key, value in measure(split, options.bags):
                found[key].append(value)
        rows.append([gmean(found[key]) for key in columns])
        ratios = (f"{ratio:.2f}" for ratio in rows[-1])
        fit, gap = duration(np.median(found["fit"])), f"{np.mean(found['gap']):.0e}"
        table.add([f"{name} ({split.n_classes})", *ratios, fit, gap])
    table.add(["Geometric mean", *(f"{ratio:.3f}" for ratio in gmean(rows)), "", ""])


if __name__ == "__main__":
    main()
