"""The online learners in plain numba: loops with fast-math, compiled for one task, nothing allocated.

Each builder returns run(draws, noise) -> the value weights. The random numbers are drawn
beforehand, and there is no reward baseline; both spare the peer some work.
"""

import math
from collections import namedtuple

import numpy as np

from bench.peers.plain_tasks import STARTS, STEPS, encoder, jit


def constants(agent):
    numbers = {name: value for name, value in agent.settings.items() if not isinstance(value, str)}
    return namedtuple("Settings", numbers)(**numbers)


@jit
def dot(a, b):
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@jit
def add(factor, x, out):
    for i in range(len(out)):
        out[i] += factor * x[i]


@jit
def sherman_morrison(inverse, u, v, weight, relaxation, prior, floor, gain, row):
    size = len(u)
    row[:] = 0.0
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += inverse[i, j] * u[j]
            row[j] += v[i] * inverse[i, j]
        gain[i] = weight * total
    denominator = 1.0 + dot(v, gain)
    for i in range(size):
        gain[i] *= 1.0 / denominator if denominator > floor else 0.0
        for j in range(size):
            inverse[i, j] = (1.0 - relaxation) * (inverse[i, j] - gain[i] * row[j])
        inverse[i, i] += relaxation * prior


def gaussian(name, s):
    """(outputs, project, act) for a task. act(policy, features, sigma, draws, mean, noisy, action)."""
    outputs, scale = {"pole": (1, 50.0), "pendulum": (1, 3.0), "maze": (2, 0.0), "robot": (5, 0.0)}[
        name
    ]

    @jit
    def project(u):
        bound = s.overshoot if outputs == 1 else 1.0
        if outputs > 1:
            length = max(1.0, math.sqrt(u[-1] ** 2 + u[-2] ** 2))
            u[-1], u[-2] = u[-1] / length, u[-2] / length
        for k in range(outputs):
            u[k] = min(bound, max(-bound, u[k]))

    @jit
    def act(policy, features, sigma, draws, mean, noisy, action):
        for k in range(outputs):
            mean[k] = dot(policy[k], features)
        project(mean)
        for k in range(outputs):
            noisy[k] = mean[k] + sigma * draws[k]
        action[0] = action[1] = scale * noisy[0] if scale else math.atan2(noisy[-1], noisy[-2])
        if outputs == 5:
            action[0] = np.argmax(noisy[:3])

    return outputs, project, act


def dyna_lstd_pa(agent):
    name, s, d, limit = (
        agent.problem.name,
        constants(agent),
        agent.features.size,
        agent.problem.limit,
    )
    step, start, encode, (outputs, project, act) = (
        STEPS[name],
        STARTS[name],
        encoder(agent.features),
        gaussian(name, s),
    )

    @jit
    def run(draws, noise):
        critic, gram, actor = np.eye(d) / s.ridge, np.eye(d) / s.ridge, np.eye(d) / s.actor_ridge
        model, work, x, action = np.zeros((d, d)), np.zeros((2, 32)), start.copy(), np.zeros(2)
        phi, ahead, trace, change, gain, row = [np.zeros(d) for _ in range(6)]
        learned, planned, blended, pay, miss = [np.zeros(d) for _ in range(5)]
        policy, averaged, mean, noisy = (
            np.zeros((outputs, d)),
            np.zeros((outputs, d)),
            np.zeros(outputs),
            np.zeros(outputs),
        )
        age, clock, squares, stalls, left = 0, 0.0, 0.0, 0, 1.0
        encode(x, work, phi)
        for t in range(len(noise)):
            sigma = (
                s.sigma_floor
                + s.sigma * math.exp(-clock / s.sigma_steps)
                + s.stall_sigma * min(stalls, 3)
            )
            act(policy, phi, sigma, draws[t], mean, noisy, action)
            before = x[0], x[1]
            reward, ended = step(x, action, noise[t])
            stalls = stalls + 1 if before == (x[0], x[1]) else 0
            encode(x, work, ahead)
            for i in range(d):
                ahead[i] *= not ended
                trace[i], change[i] = (
                    s.gamma * s.lam * trace[i] + phi[i],
                    phi[i] - s.gamma * ahead[i],
                )
                miss[i] = ahead[i]
            sherman_morrison(critic, trace, change, 1.0, s.relaxation, 1 / s.ridge, 0.1, gain, row)
            add(reward - dot(change, learned), gain, learned)
            sherman_morrison(gram, phi, phi, 1.0, s.relaxation, 1 / s.ridge, 0.1, gain, row)
            add(reward - dot(pay, phi), gain, pay)
            for i in range(d):
                for j in range(d):
                    miss[j] -= phi[i] * model[i, j]
            for i in range(d):
                total = 0.0
                for j in range(d):
                    model[i, j] += gain[i] * miss[j]
                    total += model[i, j] * planned[j]
                row[i] = pay[i] + s.gamma * total
            source = row if dot(row, row) <= 100 * dot(learned, learned) else learned
            b = left * s.learned_weight + (1 - left) * s.final_learned_weight
            c = left * s.planned_weight + (1 - left) * s.final_planned_weight
            for i in range(d):
                planned[i] = source[i]
                blended[i] += b * (learned[i] - blended[i]) + c * (planned[i] - blended[i])
            error = reward - dot(change, blended)
            squares, left = squares + error * error, left * (1 - s.blend_rate)
            weight = abs(error) / math.sqrt(squares / (t + 1)) * (s.stall_weight if stalls else 1.0)
            sherman_morrison(
                actor, phi, phi, weight, s.actor_relaxation, 1 / s.actor_ridge, 0.1, gain, row
            )
            for k in range(outputs):
                noisy[k] = noisy[k] if error > 0 else 2 * mean[k] - noisy[k]
            project(noisy)
            for k in range(outputs):
                add(noisy[k] - dot(policy[k], phi), gain, policy[k])
                for i in range(d):
                    averaged[k, i] += (policy[k, i] - averaged[k, i]) / (1 + s.averaging * (t + 1))
            clock, age, phi, ahead = (
                clock + (1.0 if age % 1000 < 100 else 0.04),
                age + 1,
                ahead,
                phi,
            )
            if ended or age == limit:
                x[:], trace[:], age = start, 0.0, 0
                encode(x, work, phi)
        return blended, averaged

    return run


def cacla(agent):
    name, s, d, limit = (
        agent.problem.name,
        constants(agent),
        agent.features.size,
        agent.problem.limit,
    )
    step, start, encode, (outputs, project, act) = (
        STEPS[name],
        STARTS[name],
        encoder(agent.features),
        gaussian(name, s),
    )

    @jit
    def run(draws, noise):
        phi, ahead, trace, critic = [np.zeros(d) for _ in range(4)]
        policy, averaged, mean, noisy = (
            np.zeros((outputs, d)),
            np.zeros((outputs, d)),
            np.zeros(outputs),
            np.zeros(outputs),
        )
        work, x, action, age, clock, variance = (
            np.zeros((2, 32)),
            start.copy(),
            np.zeros(2),
            0,
            0.0,
            0.0,
        )
        encode(x, work, phi)
        for t in range(len(noise)):
            act(
                policy,
                phi,
                s.sigma_floor + s.sigma * math.exp(-clock / s.sigma_steps),
                draws[t],
                mean,
                noisy,
                action,
            )
            reward, ended = step(x, action, noise[t])
            encode(x, work, ahead)
            error = reward + (0.0 if ended else s.gamma * dot(critic, ahead)) - dot(critic, phi)
            for i in range(d):
                trace[i] = s.gamma * s.lam * trace[i] + phi[i]
                critic[i] += s.critic_rate * error * trace[i]
            variance += (s.variance_rate if t else 1.0) * (error * error - variance)
            project(noisy)
            for k in range(outputs):
                for _ in range(math.ceil(error / math.sqrt(variance))):
                    add(s.actor_rate * (noisy[k] - dot(policy[k], phi)), phi, policy[k])
                for i in range(d):
                    averaged[k, i] += (policy[k, i] - averaged[k, i]) / (1 + s.averaging * (t + 1))
            clock, age, phi, ahead = (
                clock + (1.0 if age % 1000 < 100 else 0.04),
                age + 1,
                ahead,
                phi,
            )
            if ended or age == limit:
                x[:], trace[:], age = start, 0.0, 0
                encode(x, work, phi)
        return critic, averaged

    return run


def online_lspi(agent):
    """Sums, and a LAPACK solve at each improvement. A draw is an action's index, or -1 for greedy."""
    name, s, d, limit = (
        agent.problem.name,
        constants(agent),
        agent.features.size,
        agent.problem.limit,
    )
    step, start, encode, choices = (
        STEPS[name],
        STARTS[name],
        encoder(agent.features),
        agent.candidates,
    )
    count, first = len(choices), agent.state.policy[0, : len(choices) * d].copy()

    @jit
    def greedy(policy, features):
        best, most = 0, -1e300
        for a in range(count):
            value = dot(policy[a * d : a * d + d], features)
            if value > most:
                best, most = a, value
        return best

    @jit
    def run(draws, noise):
        system, returns, policy = s.ridge * np.eye(count * d), np.zeros(count * d), first.copy()
        phi, ahead, work, x, age = np.zeros(d), np.zeros(d), np.zeros((2, 32)), start.copy(), 0
        encode(x, work, phi)
        for t in range(len(noise)):
            a = draws[t] if draws[t] >= 0 else greedy(policy, phi)
            reward, ended = step(x, choices[a], noise[t])
            encode(x, work, ahead)
            b = greedy(policy, ahead)
            for i in range(d):
                add(phi[i], phi, system[a * d + i, a * d : a * d + d])
                add(-s.gamma * phi[i] * (not ended), ahead, system[a * d + i, b * d : b * d + d])
                returns[a * d + i] += phi[i] * reward
            if (t + 1) % s.interval == 0:
                policy = np.linalg.solve(system, returns)
            age, phi, ahead = age + 1, ahead, phi
            if ended or age == limit:
                x[:], age = start, 0
                encode(x, work, phi)
        return policy, policy

    return run


def dyna_lfa_ps(agent):
    name, s, d, limit = (
        agent.problem.name,
        constants(agent),
        agent.features.size,
        agent.problem.limit,
    )
    step, start, encode, choices = (
        STEPS[name],
        STARTS[name],
        encoder(agent.features),
        agent.candidates,
    )
    count = len(choices)

    @jit
    def run(draws, noise):
        phi, ahead, weights, priorities, miss = [np.zeros(d) for _ in range(5)]
        models, pay, values = np.zeros((count, d, d)), np.zeros((count, d)), np.zeros(count)
        work, x, age = np.zeros((2, 32)), start.copy(), 0
        encode(x, work, phi)
        for t in range(len(noise)):
            values[:] = 0.0
            for j in range(d if draws[t] < 0 else 0):
                for a in range(count if phi[j] > s.threshold else 0):
                    values[a] += phi[j] * (pay[a, j] + s.gamma * dot(models[a, j], weights))
            a = draws[t] if draws[t] >= 0 else np.argmax(values)
            reward, ended = step(x, choices[a], noise[t])
            encode(x, work, ahead)
            for i in range(d):
                miss[i] = ahead[i] * (not ended)
            error = reward + s.gamma * dot(weights, miss) - dot(weights, phi)
            add(s.value_rate * error, phi, weights)
            add(s.model_rate * (reward - dot(pay[a], phi)), phi, pay[a])
            for j in range(d):
                priorities[j] = max(priorities[j], abs(error * phi[j]))
                if phi[j] > s.threshold:
                    add(-phi[j], models[a, j], miss)
            for j in range(d):
                if phi[j] > s.threshold:
                    add(s.model_rate * phi[j], miss, models[a, j])
            for _ in range(s.planning):
                i = np.argmax(priorities)
                priorities[i] = 0.0
                for j in range(d):
                    strongest, best = 0.0, -1e300
                    for b in range(count):
                        strongest = max(strongest, abs(models[b, j, i]))
                    if strongest > s.threshold:
                        for b in range(count):
                            best = max(best, pay[b, j] + s.gamma * dot(models[b, j], weights))
                        priorities[j] = max(priorities[j], abs(best - weights[j]))
                        weights[j] += s.planning_rate * (best - weights[j])
            age, phi, ahead = age + 1, ahead, phi
            if ended or age == limit:
                x[:], age = start, 0
                encode(x, work, phi)
        return weights, weights

    return run
