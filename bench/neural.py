"""The networks against EMQ, all with default settings and on the same test bags.

    python bench/neural.py [--sets magic satimage letter] [--methods HistNetQ QuaNet] [--seed 0]
    python bench/neural.py --texts FOLDER/movie_snippets.csv.gz [--encoder NAME]

Half of a set trains, and 1,000 bags of 250 items with uniform mixes are drawn from the rest.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import data
import priorshift as ps

BAG_SIZE, N_BAGS, N_TEXTS = 250, 1000, 4000
FROM_BAGS = "HistNetQ, bag labels only"
METHODS: dict[str, Callable[..., Any]] = {
    "EMQ": partial(ps.EMQ, data.classifier()),
    "EMQ on an MLP": partial(
        ps.EMQ, MLPClassifier((128, 128), early_stopping=True, random_state=0)
    ),
    "HistNetQ": ps.HistNetQ,
    FROM_BAGS: ps.HistNetQ,
    "DeepSets, mean": ps.DeepSets,
    "DeepSets, max": partial(ps.DeepSets, pooling="max"),
    "DeepSets, median": partial(ps.DeepSets, pooling="median"),
    "GMNet": ps.GMNet,
    "QuaNet": partial(ps.QuaNet, data.classifier()),
}


def fit_from_bags(q: Any, split: data.Split) -> None:
    """800 training and 200 validation bags, which have no item in common."""
    X, held, y, held_labels = train_test_split(
        split.train, split.train_labels, test_size=0.2, stratify=split.train_labels, random_state=0
    )
    rows, shares = data.draw_bags(y, BAG_SIZE, 800)
    held_rows, held_shares = data.draw_bags(held_labels, BAG_SIZE, 200)
    q.fit_bags([*X[rows], *held[held_rows]], [*shares, *held_shares], validation=range(800, 1000))


def print_row(name: str, label: str, q: Any, split: data.Split) -> None:
    start = time.process_time()
    if label == FROM_BAGS:
        fit_from_bags(q, split)
    else:
        q.fit(split.train, split.train_labels)
    seconds = time.process_time() - start
    indices, true = data.draw_bags(split.pool_labels, BAG_SIZE, N_BAGS)
    estimates = q.predict_bags(split.pool, indices)
    ae = ps.metrics.ae(true, estimates).mean()
    rae = ps.metrics.rae(true, estimates, bag_size=BAG_SIZE).mean()
    print(f"| {name} | {label} | {ae:.4f} | {rae:.3f} | {seconds:.0f} |", flush=True)


def text_split(path: str) -> data.Split:
    table = pd.read_csv(path).sample(N_TEXTS, random_state=0)
    texts, labels = table["text"].to_numpy(), np.unique(table["label"], return_inverse=True)[1]
    train, pool, train_labels, pool_labels = train_test_split(
        texts, labels, test_size=0.5, stratify=labels, random_state=0
    )
    return data.Split(train, train_labels, pool, pool_labels)


def text_methods(encoder: str) -> dict[str, Any]:
    return {
        "EMQ on TF-IDF": ps.EMQ(make_pipeline(TfidfVectorizer(), data.classifier())),
        "HistNetQ, encoder frozen": ps.HistNetQ(text_encoder=encoder),
        "HistNetQ, encoder tuned as a classifier": ps.HistNetQ(
            text_encoder=encoder, encoder_warm_start_epochs=2
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["magic", "satimage", "letter"])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--texts", help="a CSV file with the columns text and label")
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    args = parser.parse_args()
    print("| Set | Method | AE | RAE | Fit, CPU s |\n|---|---|--:|--:|--:|")
    if args.texts:
        for label, q in text_methods(args.encoder).items():
            print_row("texts", label, q.set_params(random_state=args.seed), text_split(args.texts))
        return
    for name in args.sets:
        for label in args.methods:
            print_row(name, label, METHODS[label](random_state=args.seed), data.features(name))


if __name__ == "__main__":
    main()
