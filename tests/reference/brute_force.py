"""MetaGen by enumeration, in float64 with NumPy and SciPy. It shares no code with the package."""

import itertools

import numpy as np
from scipy import special, stats


def all_worlds(categories):
    return np.array(list(itertools.product([False, True], repeat=categories)))


def log_world_prior(categories, mean=1.0, allow_empty=False):
    sizes = all_worlds(categories).sum(axis=1)
    mass = stats.poisson.pmf(np.arange(categories + 1), mean)
    mass[0] *= allow_empty
    with np.errstate(divide="ignore"):
        return np.log(mass[sizes] / mass.sum() / special.comb(categories, sizes))


def world_posterior(false_alarm, miss, detected, frames):
    """`[scene, world]` at known rates."""
    worlds = all_worlds(len(miss))
    chance = np.where(worlds, 1 - np.float64(miss), np.float64(false_alarm))
    likelihood = stats.binom.logpmf(detected[:, None], frames[:, None, None], chance).sum(axis=-1)
    return special.softmax(likelihood + log_world_prior(len(miss)), axis=1)


class Posterior:
    """The exact posterior: a mixture, over every sequence of worlds, of Betas on the rates."""

    def __init__(self, detected, frames, prior=(2.0, 10.0), log_sequence_prior=None):
        scenes, categories = detected.shape
        choices = np.array(list(itertools.product(range(2**categories), repeat=scenes)))
        self.worlds = present = all_worlds(categories)[choices]
        undetected = frames[:, None] - detected
        self.counts = {
            "false_alarm": ((~present * detected).sum(1), (~present * undetected).sum(1)),
            "miss": ((present * undetected).sum(1), (present * detected).sum(1)),
        }
        self.prior = a, b = prior
        log_joint = (
            log_sequence_prior(present)
            if log_sequence_prior
            else log_world_prior(categories)[choices].sum(axis=1)
        )
        for errors, others in self.counts.values():
            log_joint += (special.betaln(a + errors, b + others) - special.betaln(a, b)).sum(1)
        self.log_evidence = special.logsumexp(log_joint)
        self.weights = special.softmax(log_joint)

    def _betas(self, rate):
        errors, others = self.counts[rate]
        return stats.beta(self.prior[0] + errors, self.prior[1] + others)

    def mean(self, rate):
        return self.weights @ self._betas(rate).mean()

    def cdf(self, rate, values):
        return self.weights @ self._betas(rate).cdf(values)

    def last_presence(self):
        return self.weights @ self.worlds[:, -1]
