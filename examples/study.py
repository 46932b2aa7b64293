"""A whole study on scikit-learn's digits: tune five methods, compare them, and plot their errors.

python examples/study.py [FOLDER]

Given a folder, it saves the plots there, which needs the [plot] extra.
"""

import sys
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import priorshift as ps

images, digits = load_digits(return_X_y=True)
# With only three rows of each image, the classifier has errors to correct.
X = images[:, 8:32] / 16
X_train, X_test, y_train, y_test = train_test_split(
    X, digits, test_size=0.5, stratify=digits, random_state=0
)

classifier = LogisticRegression(max_iter=1000)
strengths = {"classifier__C": [0.1, 1, 10]}
grids = {
    ps.CC: strengths,
    ps.PACC: strengths,
    ps.EMQ: strengths | {"calibration": [None, "bcts"]},
    ps.DMy: strengths | {"n_bins": [4, 8, 16]},
    ps.KDEyML: strengths | {"bandwidth": [0.05, 0.1, 0.2]},
}

validation = ps.UPP(bag_size=250, n_bags=100, random_state=0)
tuned = {}
for method, grid in grids.items():
    search = ps.GridSearch(method(classifier), grid, validation, error="ae").fit(X_train, y_train)
    print(f"{method.__name__}: {search.best_params_}")
    tuned[method.__name__] = search

comparison = ps.compare(tuned, X_test, y_test, ps.UPP(bag_size=250, n_bags=1000, random_state=1))
print(f"\n{comparison}")

if len(sys.argv) > 1:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    comparison.plot_diagonal(8).figure.savefig(folder / "diagonal.png")
    comparison.plot_shift().figure.savefig(folder / "shift.png")
    comparison.plot_bias().figure.savefig(folder / "bias.png")
