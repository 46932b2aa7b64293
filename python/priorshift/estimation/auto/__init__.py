"""The parts of `AutoQuantifier`: candidates for the likelihoods, their blend, and the answer."""
