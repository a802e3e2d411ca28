"""How well ratings tell right from wrong, and how well an ideal observer's would (Rahnev 2025).

Counts are `[table, stimulus, response, rating]`. What is undefined is not finite.
"""

import numpy as np

from metajax.metad.model_free import model_free


def right_and_wrong(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each as `[..., rating]`, from `[..., stimulus, response, rating]`."""
    return counts[..., 0, 0, :] + counts[..., 1, 1, :], counts[..., 0, 1, :] + counts[..., 1, 0, :]


@np.errstate(invalid="ignore", divide="ignore")
def associations(counts: np.ndarray) -> dict[str, np.ndarray]:
    """AUC2, gamma, phi and the difference in mean rating, with no padding."""
    right, wrong = (x / x.sum(axis=1, keepdims=True) for x in right_and_wrong(counts))
    shared = model_free(counts)
    return {
        "auc2": (right * (wrong.cumsum(axis=1) - wrong / 2)).sum(axis=1),
        "gamma": shared["gamma"],
        "phi": shared["phi"],
        "delta_conf": (right - wrong) @ np.arange(counts.shape[-1]),
    }


def padded_if_sparse(counts: np.ndarray) -> np.ndarray:
    """Rahnev's padding: 1 / (2 * ratings) on every cell of a table that has an empty one."""
    return counts + (counts == 0).any(axis=(1, 2, 3), keepdims=True) / (2 * counts.shape[-1])


def ideal_observer(padded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The d', and the table of a signal-detection observer with it and the subject's criteria."""
    from scipy.special import ndtr, ndtri  # the other commands should not wait for this import

    ratings = padded.shape[-1]
    answers = np.concatenate([padded[:, :, 0, ::-1], padded[:, :, 1]], axis=2)
    z = -ndtri(answers.cumsum(axis=2)[:, :, :-1] / answers.sum(axis=2, keepdims=True))
    d_prime, criteria = z[:, 1, ratings - 1] - z[:, 0, ratings - 1], -z.mean(axis=1, keepdims=True)
    below = ndtr(criteria - d_prime[:, None, None] * np.array([[-0.5], [0.5]]))
    shares = np.diff(below, axis=2, prepend=0, append=1)
    return d_prime, np.stack([shares[:, :, ratings - 1 :: -1], shares[:, :, ratings:]], axis=2)
