"""Giving a guide up, and the prior that keeps the critic level with the warm-up."""

import numpy as np
import pytest

from hybrid_jax.config import Config
from hybrid_jax.guidance import shaping
from hybrid_jax.guidance.warmup import Trust
from hybrid_jax.training.schedule import at_update, traced_settings


def weights(progress, solved=False):
    """The scores' weight after each update, with a patience of 20 updates."""
    trust, found = Trust(*np.zeros(3)), []
    for value in progress:
        trust = trust.after(value, np.bool_(solved), 1 / 20)
        found.append(float(trust.weight))
    return found


def test_scores_that_lead_nowhere_fade_after_the_patience_and_do_not_come_back():
    faded = weights([0] * 35 + [1] * 10)
    assert faded[:20] == pytest.approx([1] * 20) and faded[24] == pytest.approx(0.5, abs=1e-5)
    assert max(faded[30:]) == 0


def test_scores_are_kept_while_progress_rises_or_the_task_is_solved():
    assert min(weights(np.arange(200) / 200)) == 1
    assert min(weights([1] * 200, solved=True)) == 1
    assert min(weights([1] * 200)) == 0


@pytest.mark.parametrize("scale", [0.5, 20])
def test_the_prior_is_the_change_in_what_standing_still_is_worth(scale):
    settings = traced_settings(Config(steps=51_200, scale=scale))

    def standing_still(index):
        """The discounted sum of the shaping at a potential of 1, and the prior."""
        shaped, hyper = at_update(settings, index, 1.0, None)
        still = shaping.Change(1.0, 1.0, 1.0, False, False, False)
        reward = shaped.scale * shaping.invariant(still, shaped.gamma, shaped.horizon)
        return float(reward) * (float(hyper.discount) ** np.arange(5000)).sum(), hyper.prior

    first, _ = standing_still(0)
    for index in (0, 40, 79, 99):
        worth, prior = standing_still(index)
        assert prior == pytest.approx(worth - first, abs=1e-4 * scale)
    assert worth == pytest.approx(-scale, rel=1e-3)
