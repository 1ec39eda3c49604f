"""The online learners in JAX: `scan` over steps and `vmap` over runs, in float64.

Each builder returns run(draws, noise), as in `plain_learners` but with a leading axis of runs.
Prioritised sweeping is a loop over scalars, which JAX does not serve, so it is left out.
"""

import jax
import jax.numpy as jnp

from bench.peers.array_tasks import STEPS, encoder
from bench.peers.plain_learners import constants
from bench.peers.plain_tasks import STARTS

jax.config.update("jax_enable_x64", True)


def _runner(agent, state, act, update, result, unroll=1):
    """act(state, features, clock, draw) -> (action, memo); update(state, memo, step) -> state."""
    name, encode = agent.problem.name, encoder(jnp, agent.features)
    start, first = jnp.asarray(STARTS[name]), encode(jnp.asarray(STARTS[name]))

    def step(carry, given):
        (state, x, phi, age, clock), (draw, noise, t) = carry, given
        action, memo = act(state, phi, clock, draw)
        following, reward, ended = STEPS[name](jnp, x, action, noise)
        ahead, over = encode(following), ended | (age + 1 == agent.problem.limit)
        stalled = (following[:2] == x[:2]).all()
        state = update(state, memo, (phi, reward, ahead * ~ended, over, stalled, t + 1))
        clock += jnp.where(age % 1000 < 100, 1.0, 0.04)
        return (
            state,
            jnp.where(over, start, following),
            jnp.where(over, first, ahead),
            (age + 1) * ~over,
            clock,
        ), None

    def run(draws, noise):
        steps = draws, noise, jnp.arange(len(noise))
        return result(jax.lax.scan(step, (state, start, first, 0, 0.0), steps, unroll=unroll)[0][0])

    compiled = jax.jit(jax.vmap(run))
    return lambda draws, noise: jax.block_until_ready(compiled(draws, noise))


def _gaussian(agent, s):
    """(zero policy, project, act) for the agent's task."""
    outputs, scale = agent.problem.actions.outputs, agent.problem.actions.high[0]

    def project(u):
        if outputs == 1:
            return jnp.clip(u, -s.overshoot, s.overshoot)
        return jnp.concatenate(
            [jnp.clip(u[:-2], -1, 1), u[-2:] / jnp.maximum(1, jnp.linalg.norm(u[-2:]))]
        )

    def act(state, phi, clock, draw):
        boost = s.stall_sigma * jnp.minimum(state["stalls"], 3) if "stalls" in state else 0
        mean = project(state["policy"] @ phi)
        noisy = mean + (s.sigma_floor + s.sigma * jnp.exp(-clock / s.sigma_steps) + boost) * draw
        if outputs == 1:
            return scale * noisy, (mean, noisy)
        heading = jnp.arctan2(noisy[-1], noisy[-2])
        return jnp.stack([noisy[:3].argmax(), heading] if outputs == 5 else [heading]), (
            mean,
            noisy,
        )

    return jnp.zeros((outputs, agent.features.size)), project, act


def _gain(inverse, u, v, weight, relaxation, ridge, floor=0.1):
    column = weight * (inverse @ u)
    denominator = 1 + v @ column
    gain = jnp.where(denominator > floor, column / denominator, 0)
    inverse = inverse - jnp.outer(gain, v @ inverse)
    return gain, (1 - relaxation) * inverse + relaxation / ridge * jnp.eye(
        len(u)
    ) if relaxation else inverse


def _averaged(old, policy, s, t):
    return old["averaged"] + (policy - old["averaged"]) / (1 + s.averaging * t)


def dyna_lstd_pa(agent, unroll=1):
    s, d = constants(agent), agent.features.size
    zero, project, act = _gaussian(agent, s)
    state = dict.fromkeys(["trace", "learned", "planned", "blended", "pay"], jnp.zeros(d))
    state |= {
        "critic": jnp.eye(d) / s.ridge,
        "gram": jnp.eye(d) / s.ridge,
        "actor": jnp.eye(d) / s.actor_ridge,
    }
    state |= {
        "model": jnp.zeros((d, d)),
        "policy": zero,
        "averaged": zero,
        "squares": 0.0,
        "stalls": 0,
    }

    def update(old, memo, step):
        (mean, noisy), (phi, reward, ahead, over, stalled, t), new = memo, step, {}
        trace, change = s.gamma * s.lam * old["trace"] + phi, phi - s.gamma * ahead
        gain, new["critic"] = _gain(old["critic"], trace, change, 1, s.relaxation, s.ridge)
        learned = old["learned"] + gain * (reward - change @ old["learned"])
        gain, new["gram"] = _gain(old["gram"], phi, phi, 1, s.relaxation, s.ridge)
        new["model"] = old["model"] + jnp.outer(gain, ahead - phi @ old["model"])
        new["pay"] = old["pay"] + gain * (reward - old["pay"] @ phi)
        planned = new["pay"] + s.gamma * (new["model"] @ old["planned"])
        planned = jnp.where(planned @ planned <= 100 * (learned @ learned), planned, learned)
        left = (1 - s.blend_rate) ** (t - 1)
        b = left * s.learned_weight + (1 - left) * s.final_learned_weight
        c = left * s.planned_weight + (1 - left) * s.final_planned_weight
        new["blended"] = (1 - b - c) * old["blended"] + b * learned + c * planned
        error = reward - change @ new["blended"]
        new["squares"], new["stalls"] = old["squares"] + error**2, (old["stalls"] + 1) * stalled
        weight = abs(error) / jnp.sqrt(new["squares"] / t) * jnp.where(stalled, s.stall_weight, 1)
        gain, new["actor"] = _gain(
            old["actor"], phi, phi, weight, s.actor_relaxation, s.actor_ridge
        )
        target = project(jnp.where(error > 0, noisy, 2 * mean - noisy))
        policy = old["policy"] + jnp.outer(target - old["policy"] @ phi, gain)
        new |= {"policy": policy, "averaged": _averaged(old, policy, s, t)}
        return new | {"trace": trace * ~over, "learned": learned, "planned": planned}

    return _runner(agent, state, act, update, lambda end: (end["blended"], end["averaged"]), unroll)


def cacla(agent):
    s, zeros = constants(agent), jnp.zeros(agent.features.size)
    zero, project, act = _gaussian(agent, s)

    def update(old, memo, step):
        phi, reward, ahead, over, _, t = step
        trace, error = (
            s.gamma * s.lam * old["trace"] + phi,
            reward + old["critic"] @ (s.gamma * ahead - phi),
        )
        variance = old["variance"] + jnp.where(t > 1, s.variance_rate, 1) * (
            error**2 - old["variance"]
        )
        repeats, energy = jnp.maximum(0, jnp.ceil(error / jnp.sqrt(variance))), phi @ phi
        rate = (1 - (1 - s.actor_rate * energy) ** repeats) / energy
        policy = old["policy"] + jnp.outer(rate * (project(memo[1]) - old["policy"] @ phi), phi)
        new = {"critic": old["critic"] + s.critic_rate * error * trace, "trace": trace * ~over}
        return new | {
            "variance": variance,
            "policy": policy,
            "averaged": _averaged(old, policy, s, t),
        }

    state = {"critic": zeros, "trace": zeros, "variance": 0.0, "policy": zero, "averaged": zero}
    return _runner(agent, state, act, update, lambda end: (end["critic"], end["averaged"]))


def online_lspi(agent):
    s, choices, d = constants(agent), jnp.asarray(agent.candidates), agent.features.size
    size, hot = len(choices) * d, jnp.eye(len(choices))

    def act(state, phi, clock, draw):
        index = jnp.where(draw >= 0, draw, (state["policy"].reshape(-1, d) @ phi).argmax())
        return choices[index], index

    def update(old, index, step):
        phi, reward, ahead, _, _, t = step
        pair = jnp.kron(hot[index], phi)
        change = pair - s.gamma * jnp.kron(
            hot[(old["policy"].reshape(-1, d) @ ahead).argmax()], ahead
        )
        gain, inverse = _gain(old["inverse"], pair, change, 1, 0, s.ridge, -jnp.inf)
        weights = old["weights"] + gain * (reward - change @ old["weights"])
        return {
            "inverse": inverse,
            "weights": weights,
            "policy": jnp.where(t % s.interval, old["policy"], weights),
        }

    state = {
        "inverse": jnp.eye(size) / s.ridge,
        "weights": jnp.zeros(size),
        "policy": jnp.array(agent.state.policy[0, :size]),
    }
    return _runner(agent, state, act, update, lambda end: (end["policy"], end["policy"]))
