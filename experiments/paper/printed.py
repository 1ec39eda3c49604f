"""Algorithm 1 as the paper prints it, in plain NumPy, with a switch for each of our repairs.

With no repairs it is the printed algorithm, read kindly in one place: the matrices start small,
so their inverses start large. Every array leads with the run axis.
"""

from collections.abc import Collection

import numpy as np

from rankone.algorithms.dyna_lstd_pa import DynaLSTDPA
from rankone.environments.features import FeatureMap, RBFGrid
from rankone.environments.task import Task
from rankone.kernels.actions import CHOICE, HEADING
from rankone.kernels.jit import Array

# Each repair, and what is printed in its place.
REPAIRS = {
    "weights": "The actor weights by the signed TD error (Eq. 35)",
    "actor-trace": "The actor has a trace (Eq. 37)",
    "forgetting": "Nothing is forgotten",
    "guard": "No update is skipped for a small denominator",
    "exploration": "Exploration shrinks by 0.95 each step",
    "features": "Wide RBFs, not normalised",
    "discount": "gamma = lambda = 0.9",
    "blend": "c grows by 1.05 each step",
    "model": "The model has traces (Eq. 43-46)",
    "planning": "Planning starts from C = 0, and so returns 0",
    "heading": "The policy is linear in the heading",
}
_WIDTHS = {"pole": (2.0, 2.0), "maze": (2.0, 2.0), "pendulum": (0.24, 2.79)}


def _dot(x: Array, y: Array) -> Array:
    return np.asarray((x * y).sum(axis=1, keepdims=True))


def _times(matrix: Array, x: Array) -> Array:
    return np.asarray((matrix @ x[..., None])[..., 0])


def _outer(x: Array, y: Array) -> Array:
    return np.asarray(np.einsum("ri,rj->rij", x, y))


class Reference:
    """`runs` learners. The repaired parts take their settings from `DynaLSTDPA`'s defaults."""

    def __init__(self, task: Task, repairs: Collection[str], runs: int, seed: int) -> None:
        self.task, self.repairs, self.rng = task, repairs, np.random.default_rng(seed)
        tuned = DynaLSTDPA(task)
        self.ours, self.parts = tuned.settings, task.actions.components
        self.features: FeatureMap = tuned.features
        if "features" not in repairs and task.name in _WIDTHS:
            centres = tuned.features.describe()["centres"]
            self.features = RBFGrid(centres, _WIDTHS[task.name], normalise=False)
        self.gamma: float = self.ours["gamma"] if "discount" in repairs else 0.9
        self.lam: float = self.ours["lam"] if "discount" in repairs else 0.9
        self.counts = np.where(
            self.parts["kind"] == HEADING, 1 + ("heading" in repairs), self.parts["count"]
        )
        d = self.features.size
        self.priors = {
            "C": self.ours["ridge"],
            "S": self.ours["ridge"],
            "E": self.ours["actor_ridge"],
        }
        self.inverses = {
            k: np.tile(np.eye(d) / ridge, (runs, 1, 1)) for k, ridge in self.priors.items()
        }
        self.trace, self.learned, self.planned, self.theta, self.reward = np.zeros((5, runs, d))
        self.transition = np.zeros((runs, d, d))  # F, or with traces M.
        self.beta = np.zeros((runs, self.counts.sum(), d))
        self.age, self.clock, self.squares, self.samples = np.zeros((4, runs, 1))

    def begin(self, which: Array) -> None:
        """Line 3: start an episode in some of the runs."""
        self.trace[which], self.age[which] = 0.0, 0.0

    def act(self, phi: Array) -> Array:
        """Lines 4 and 7. Outputs are in half action ranges."""
        self.mean = _times(self.beta, phi)
        if "weights" in self.repairs:
            self.mean = self._project(self.mean)
        if "exploration" in self.repairs:
            fading = np.exp(-self.clock / self.ours["sigma_steps"])
            sigma = self.ours["sigma_floor"] + self.ours["sigma"] * fading
        else:  # Line 3 starts it afresh in each episode.
            sigma = 2 * 0.95**self.age / self.task.actions.high[-1]
        self.noise = sigma * self.rng.normal(size=self.mean.shape)
        outputs = np.split(
            np.nan_to_num(self.mean + self.noise).clip(-1e9, 1e9), self.counts.cumsum(), 1
        )
        actions = []
        for part, u in zip(self.parts, outputs, strict=False):
            if part["kind"] == CHOICE:
                actions.append(u.argmax(axis=1))
            else:
                angle = u.shape[1] == 2
                actions.append(np.arctan2(u[:, 1], u[:, 0]) if angle else u[:, 0] * part["high"])
        return np.column_stack(actions).clip(self.parts["low"], self.parts["high"])

    def update(self, phi: Array, reward: Array, next_phi: Array) -> None:
        """Lines 8 to 16. Each product of an inverse and a sum (Eq. 33, 40) is in its gain form."""
        self.trace = z = self.gamma * self.lam * self.trace + phi
        change = phi - self.gamma * next_phi
        self.learned += self._gain("C", z, change) * (reward - _dot(change, self.learned))
        self._improve(phi, reward - _dot(change, self.theta))
        self._plan(phi, reward, next_phi)
        b, c = (
            (0.5, 0.3) if "blend" in self.repairs else (0.5 * 0.95**self.age, 0.3 * 1.05**self.age)
        )
        self.theta = (1 - b - c) * self.theta + b * self.learned + c * self.planned
        self.clock += self.age < 100
        self.age += 1

    def _gain(self, name: str, u: Array, v: Array) -> Array:
        """Eq. 30: add u v^T to the matrix whose inverse this is. Returns the new inverse times u."""
        inverse = self.inverses[name]
        column = _times(inverse, u)
        denominator = 1 + _dot(v, column)
        gain = column / denominator
        if "guard" in self.repairs:
            gain = np.where(denominator > 0.1, gain, 0.0)
        inverse -= _outer(gain, _times(inverse.mT, v))
        # The printed model multiplies S by sums that forget nothing, so S must not either.
        if "forgetting" in self.repairs and (name != "S" or "model" in self.repairs):
            rate = self.ours["actor_relaxation" if name == "E" else "relaxation"]
            inverse *= 1 - rate
            np.einsum("rii->ri", inverse)[:] += rate / self.priors[name]
        return np.asarray(gain)

    def _improve(self, phi: Array, error: Array) -> None:
        weight, target = error, self.mean + self.noise
        if "weights" in self.repairs:  # By the error's size, with a bad action mirrored.
            self.squares += error**2
            self.samples += 1
            weight = abs(error) / np.sqrt(self.squares / self.samples + 1e-300)
            target = self._project(self.mean + np.sign(error) * self.noise)
        z = phi if "actor-trace" in self.repairs else self.trace
        self.beta += _outer(target - _times(self.beta, phi), self._gain("E", weight * z, phi))

    def _plan(self, phi: Array, reward: Array, next_phi: Array) -> None:
        if "model" in self.repairs:
            gain = self._gain("S", phi, phi)
            self.transition += _outer(next_phi - _times(self.transition, phi), gain)
            self.reward += gain * (reward - _dot(self.reward, phi))
            a, onward = self.reward, _times(self.transition.mT, self.planned)
        else:  # F = M S and a = S q.
            self._gain("S", self.trace, phi)
            self.transition += _outer(next_phi, self.trace)
            self.reward += reward * self.trace
            a = _times(self.inverses["S"], self.reward)
            onward = _times(self.inverses["S"].mT, _times(self.transition.mT, self.planned))
        if "planning" in self.repairs:  # One sweep, unless the model's values run away.
            self.planned = a + self.gamma * onward
            sound = _dot(self.planned, self.planned) <= 100 * _dot(self.learned, self.learned)
            self.planned = np.where(sound, self.planned, self.learned)

    def _project(self, outputs: Array) -> Array:
        if outputs.shape[1] == 2:
            return np.asarray(outputs / np.maximum(1.0, np.sqrt(_dot(outputs, outputs))))
        return outputs.clip(-self.ours["overshoot"], self.ours["overshoot"])
