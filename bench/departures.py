"""Known reasons why a peer's answer differs from ours, by peer and method.

A reason says that a difference is expected, not that any size of difference is: read it beside
the figure.
"""

SLSQP = "Its general-purpose optimiser (SLSQP) stops near the optimum, not at it."
STALLS = "On some bags its optimiser (SLSQP) ends at a clearly higher loss."
MONTE_CARLO = "Each side integrates over its own random sample of points."
THRESHOLD_TIES = "It keeps thresholds with tpr below fpr, and breaks ties another way."
THRESHOLD_GRID = "It tries 101 fixed thresholds; we try every validation score."

DEPARTURES = {
    "QuaPy": {
        **dict.fromkeys(("ACC", "PACC", "KDEyML", "KDEyCS"), SLSQP),
        **dict.fromkeys(("T50", "TX", "MAX", "MS", "MS2"), THRESHOLD_TIES),
        "EMQ": "It ends EM once a step is under 1e-4, short of the maximum.",
        "HDy": "It picks the best of 100 evenly spaced shares; we minimise exactly.",
        "DyS": "Its search stops at a width of 1e-5 and never reaches 0 or 1.",
        "DMy": SLSQP,
        "HDx": f"With two classes it picks the best of 100 evenly spaced shares. {STALLS}",
        "KDEyHD": f"{MONTE_CARLO} {STALLS}",
        "RLLS": "Its convex solver stops at a tolerance.",
    },
    "mlquantify": {
        **dict.fromkeys(("ACC", "PACC", "EDy", "EDx", "KDEyML", "KDEyCS"), SLSQP),
        **dict.fromkeys(("T50", "TX", "MAX", "MS", "MS2"), THRESHOLD_GRID),
        "EMQ": "It ends EM once a step is under 1e-4, or after 100 steps.",
        "DMy": "Its bins span each score's training range, not [0, 1], and form one histogram.",
        "SORD": "It picks the best of 101 evenly spaced shares; we minimise exactly.",
        "HDx": "It joins the features' histograms into one; we average a distance per feature.",
        "KDEyHD": MONTE_CARLO,
        "PWK": "It returns the neighbours' count as it is; we adjust it for their error rates.",
    },
}
