"""Whole learning steps, task dynamics and RBF features, beside their peers. Times are per unit."""

import functools
import time

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

import rankone
from bench.peers import array_tasks, jax_learners, plain_learners, plain_tasks
from bench.peers.turns import best_times, race
from rankone.algorithms.registry import LEARNERS
from rankone.kernels import normal

CHECKED_STEPS = 150
VALUES = {
    "dyna-lstd-pa": "blended",
    "cacla": "weights",
    "online-lspi": "policy",
    "dyna-lfa-ps": "weights",
}


def plain_agent(learner, env, runs=1):
    """An agent that does what the peers do: no reward baseline, and no ties to break."""
    agent = LEARNERS[learner](env, runs=runs)
    agent.state.baseline.settled[:] = True
    if learner == "online-lspi":
        size = len(agent.candidates) * agent.features.size
        agent.state.policy[:, :size] = np.random.default_rng(0).normal(size=size)
    return agent


def check_peers(learner, task, peers, device="cpu"):
    """Given the random numbers of one of our runs, each peer must learn the same weights."""
    agent = plain_agent(learner, rankone.make(task, **({"noise": 0} if task == "pole" else {})))
    stream = agent.world.step.stream[0].copy()
    log = agent.learn(steps=CHECKED_STEPS, device=device, record=True).transitions[0]
    if hasattr(agent, "candidates"):
        draws = (log.actions.reshape(len(log), 1, -1) == agent.candidates).all(2).argmax(1)
    else:
        draws = np.array(
            [[normal(stream) for _ in range(agent.problem.actions.outputs)] for _ in log.rewards]
        )
    for name, peer in peers.items():
        theirs = np.ravel(peer(draws[None], np.zeros((1, len(draws))))[0])
        ours = getattr(agent.state, VALUES[learner])[0, : len(theirs)]
        np.testing.assert_allclose(theirs, ours, rtol=0, atol=1e-6 * abs(ours).max(), err_msg=name)


def whole_step(case):
    """One run, or a batch of 64. Plain numba takes runs in turn, and JAX any number up to ours."""
    learner, task, *batch = case.split()
    count, rng, builder = 64 if batch else 1, np.random.default_rng(0), learner.replace("-", "_")
    agent = plain_agent(learner, task, count).compile(threads=1)
    plain = getattr(plain_learners, builder)(agent)
    peers = {"plain numba": lambda draws, noise: plain(draws[0], noise[0])}
    if hasattr(jax_learners, builder):
        peers["JAX"] = getattr(jax_learners, builder)(agent)
    check_peers(learner, task, peers)

    def given(runs, steps):
        noise = rng.uniform(-15, 15, (runs, steps)) * (task == "pole")
        if not hasattr(agent, "candidates"):
            return rng.normal(size=(runs, steps, agent.problem.actions.outputs)), noise
        s = agent.settings
        chance = s["epsilon_floor"] + s["epsilon"] * np.exp(-np.arange(steps) / s["epsilon_steps"])
        return np.where(
            rng.random(noise.shape) < chance,
            rng.integers(len(agent.candidates), size=noise.shape),
            -1,
        ), noise

    agent.learn(steps=1)
    began = time.process_time()
    agent.learn(steps=3200 // count)
    # At least 100 steps of each run, and about 50 ms in all.
    steps = max(int(0.05 * 3200 / (time.process_time() - began)) // 64 * 64, 100 * count)
    ways = {"rankone": lambda: agent.learn(steps=steps // count, threads=1)}
    ways["plain numba"] = functools.partial(peers["plain numba"], *given(1, steps))
    for runs in (1, 8, 64)[: 3 if batch else 1] if "JAX" in peers else ():
        ways[f"JAX x{runs}"] = functools.partial(
            peers["JAX"], *map(jnp.asarray, given(runs, steps // runs))
        )
    return best_times(ways, steps, rounds=6)


def dynamics(task, copies=4096):
    """One step of each copy, from the start state."""
    envs = rankone.TaskVectorEnv(
        rankone.make(task, **({"noise": 0} if task == "pole" else {})), copies
    )
    envs.reset(seed=0)
    envs.action_space.seed(0)
    actions, seen = envs.action_space.sample(), envs.single_observation_space.shape[0]
    actions[:, : seen // 4] = actions[:, : seen // 4].round()  # The robot's mode.
    rows, columns = np.tile(plain_tasks.STARTS[task], (copies, 1)), actions.T.copy()
    first, step = rows.T.copy(), plain_tasks.STEPS[task]
    ours, noise = envs._copies.copies, np.zeros(copies)
    start = ours.states.copy()

    def rankone_step():
        ours.states[:], ours.ages[:], ours.endings[0] = start, 0, 0
        return envs.step(actions)[0]

    @plain_tasks.jit
    def loop(states, actions, noise):
        rewards, ended = np.empty(len(states)), np.empty(len(states), np.bool_)
        for i in range(len(states)):
            rewards[i], ended[i] = step(states[i], actions[i], noise[i])
        return states[:, :seen], rewards, ended

    compiled = jax.jit(functools.partial(array_tasks.STEPS[task], jnp))
    on_device = [jnp.asarray(x) for x in (first, columns, noise)]
    ways = {
        "rankone": rankone_step,
        "plain numba": lambda: loop(rows.copy(), actions, noise)[0],
        "NumPy": lambda: array_tasks.STEPS[task](np, first, columns, noise)[0][:seen].T,
        "JAX": lambda: np.asarray(compiled(*on_device)[0])[:seen].T,
    }
    return race(ways, copies, rounds=200)


def rbf_features(task, rows=1000):
    env = rankone.make(task)
    features, points = env.features, np.random.default_rng(0).uniform(-1, 1, (rows, 2))
    encode, size = plain_tasks.encoder(features), features.size

    @plain_tasks.jit
    def loop(points):
        out, work = np.empty((len(points), size)), np.empty((2, 32))
        for i in range(len(points)):
            encode(points[i], work, out[i])
        return out

    compiled, on_device = jax.jit(array_tasks.encoder(jnp, features)), jnp.asarray(points)
    ways = {
        "rankone": lambda: features(points),
        "plain numba": lambda: loop(points),
        "NumPy": functools.partial(array_tasks.encoder(np, features), points),
        "JAX": lambda: compiled(on_device).block_until_ready(),
    }
    return race(ways, rows, rounds=200)


def vector_cart_pole(copies):
    """Random actions, with episodes ending and beginning. The tests check that the steps match."""
    actions = np.random.default_rng(0).integers(2, size=(100, copies))

    def stepping(name):
        envs = gymnasium.make_vec(name, copies, "vector_entry_point")
        envs.reset(seed=0)
        return lambda: [envs.step(row)[1][0] for row in actions]

    return best_times(
        {"rankone": stepping("rankone/CartPole-v0"), "Gymnasium": stepping("CartPole-v1")},
        actions.size,
    )


def gymnasium_overhead(size, steps=2000):
    """What learning adds to each step of CartPole-v1, beside that step's own cost."""
    counts = {81: 3, 100: [2, 2, 5, 5]}[size]
    features = rankone.RBFGrid.over([-2.4, -2, -0.21, -2], [2.4, 2, 0.21, 2], counts)
    agent, env = rankone.DynaLSTDPA("CartPole-v1", features=features), gymnasium.make("CartPole-v1")
    agent.learn(steps=20_000)

    def bare():
        for t in range(steps):
            if t % 400 == 0:
                env.reset(seed=t)
            env.unwrapped.state = upright
            env.step(t & 1)

    upright = np.zeros(4)
    times = best_times(
        {"rankone": lambda: agent.learn(steps=steps), "CartPole's step": bare}, steps, rounds=100
    )
    return times | {"rankone": times["rankone"] - times["CartPole's step"]}


def policy_call(task):
    """One `predict` from Python."""
    agent, point = rankone.DynaLSTDPA(task), np.array([[0.1, 0.2]])
    agent.learn(steps=100)
    (first, second), widths, _ = plain_tasks.grid_of(agent.features)
    centres = np.stack(np.meshgrid(first, second, indexing="ij"), -1).reshape(-1, 2) / widths
    weights = 50 * agent.state.actor.policy.averaged[0, 0, : len(centres)]

    def lines():
        gaps = point[0] / widths - centres
        bumps = np.exp(-0.5 * (gaps * gaps).sum(1))
        return min(50.0, max(-50.0, bumps @ weights / bumps.sum()))

    ways = {"rankone": lambda: agent.predict(point)[0, 0, 0], "NumPy": lines}
    return race(
        {name: lambda way=way: [way() for _ in range(500)] for name, way in ways.items()}, 500
    )


TASKS = list(plain_tasks.STEPS)
STEPS = [f"dyna-lstd-pa {task}" for task in TASKS] + [
    f"{learner} {task}" for learner in list(VALUES)[1:] for task in ("pole", "pendulum")
]
CASES = {
    whole_step: [case + batch for case in STEPS for batch in ("", " batch")],
    dynamics: TASKS,
    rbf_features: TASKS[:3],
    vector_cart_pole: [64, 4096],
    gymnasium_overhead: [81, 100],
    policy_call: ["pole"],
}
