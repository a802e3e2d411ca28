"""The meta-I family, in bits, from unpadded counts `[table, stimulus, response, rating]`."""

import math

import numpy as np

from metajax.metad.confidence.association import right_and_wrong
from metajax.metad.confidence.flags import probit_of_share, type_one

_NODES = np.linspace(-8, 8, 129)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


@np.errstate(invalid="ignore", divide="ignore")
def information(counts: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray | float]]:
    """Each measure as a numerator and a denominator.

    Dayan's (2023) meta-I is I(correct; rating). The decoder's, which statConfR reports, is
    I(stimulus; response, rating) less the least that the best decoder's accuracy implies.
    """
    from scipy.special import ndtri  # the other commands should not wait for this import

    shares = counts / counts.sum(axis=(1, 2, 3), keepdims=True)
    by_outcome = np.stack(right_and_wrong(shares), axis=1)
    dayan = _mutual_information(by_outcome)

    answers = shares.reshape(len(shares), 2, -1)
    stimulus, accuracy = _entropy(answers.sum(axis=2)), np.minimum(answers.max(axis=1).sum(1), 1)
    doubt = _binary_entropy(accuracy)
    decoder = _mutual_information(answers) - (stimulus - doubt)
    choices = counts.sum(axis=3)
    by_response = probit_of_share(choices.diagonal(axis1=1, axis2=2), choices.sum(axis=1))
    return {
        "meta_i": (dayan, 1.0),
        "meta_i_r1": (dayan, _gaussian(type_one(counts)[0]) - 1),
        "meta_i_r2": (dayan, _entropy(by_outcome.sum(axis=2))),
        "decoder_meta_i": (decoder, 1.0),
        "decoder_meta_i_r1": (decoder, _gaussian(by_response.sum(axis=1)) - stimulus),
        "decoder_meta_i_r1_acc": (decoder, _gaussian(2 * ndtri(accuracy)) - stimulus),
        "decoder_meta_i_r2": (decoder, doubt),
        "rmi": (decoder, doubt - 2 * (1 - accuracy)),
    }


def _gaussian(d: np.ndarray) -> np.ndarray:
    """A Gaussian observer's meta-I at this d', plus the entropy of the stimulus."""
    from scipy.special import ndtr

    lost = np.logaddexp(0, -d[:, None] * (d[:, None] / 2 + _NODES)) @ _WEIGHTS / math.log(2)
    return 1 - lost + _binary_entropy(ndtr(d / 2))


def _entropy(shares: np.ndarray) -> np.ndarray:
    return -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1)


def _binary_entropy(share: np.ndarray) -> np.ndarray:
    return _entropy(np.stack([share, 1 - share], axis=-1))


def _mutual_information(joint: np.ndarray) -> np.ndarray:
    apart = _entropy(joint.sum(axis=1)) + _entropy(joint.sum(axis=2))
    return np.maximum(apart - _entropy(joint.reshape(len(joint), -1)), 0)
