"""The rollout loop, which joins any task, feature map and learner.

A step is `decide`, then the environment, then `conclude`. `roll` runs a compiled task between
the two, and `drive` lets Python stand in for it.
"""

from rankone.kernels import learner, scaling
from rankone.kernels.actions import decode, explain
from rankone.kernels.batch import take
from rankone.kernels.jit import Array, Vector, kernel
from rankone.kernels.job import BAD_INPUT, DIVERGED, SOUND, Job
from rankone.kernels.layout import fitted
from rankone.kernels.pointers import call, call_step
from rankone.kernels.vectors import LARGEST, are_equal, assign, copy, fill, is_sound

SEE, CONCLUDE, DECIDE, NOISE_FREE, IDLE = 1, 2, 4, 8, 16  # What `drive` is to do,
ENDED, RESTING = 4, 8  # and what it reports, beside a fault.
LAYOUT = "{}"  # `bind` may supply one, for `roll`.


@kernel
def _sense(job: Job, observation: Vector, features: Vector) -> None:
    scaling.apply(job.scaling, observation, job.world.scaled)
    call(job.setup.encode, (job.world.scaled, job.world.work, features))


@kernel
def _arrive(job: Job) -> None:
    """Take up `next_observation`, which no step led to. Between episodes, this begins one."""
    world, step = job.world, job.world.step
    _sense(job, step.next_observation, step.features)
    assign(step.next_observation, step.observation)
    if not world.running[0]:
        world.total[0], world.discounted[0], world.discount[0] = 0.0, 0.0, 1.0
        step.age[0], step.held[0] = 0, 0
    world.running[0], world.decided[0] = True, False
    if job.goal.learning:
        learner.cut(job.learner)


@kernel
def _decide(job: Job, exploring: bool) -> None:
    if not job.world.decided[0]:
        setup = job.setup
        learner.act(job.learner, setup.settings, setup.actions, job.world.step, exploring)
        job.world.decided[0] = True


@kernel
def _record(job: Job, reward: float, terminated: bool, truncated: bool) -> None:
    tape, step, row = job.tape, job.world.step, job.tape.filled[0]
    if row < len(tape.rewards):
        assign(step.observation, tape.observations[row])
        assign(step.action, tape.actions[row])
        assign(step.next_observation, tape.next_observations[row])
        tape.rewards[row], tape.terminated[row], tape.truncated[row] = reward, terminated, truncated
        tape.filled[0] += 1


@kernel
def _log_episode(job: Job) -> None:
    world, log, row = job.world, job.log, job.log.filled[0]
    if row < len(log.returns):
        log.returns[row], log.discounted[row] = world.total[0], world.discounted[0]
        log.lengths[row] = world.step.age[0]
        log.filled[0] += 1


@kernel
def perceive(job: Job, terminated: bool, counts: bool) -> bool:
    """Find the features of `next_observation`, and say whether the step is one to learn from."""
    step, learning = job.world.step, counts and job.goal.learning
    warming = learning and job.scaling.remaining[0] > 0
    if warming:
        scaling.measure(job.scaling, step.next_observation)
    if terminated:
        fill(step.next_features, 0.0)
    else:
        _sense(job, step.next_observation, step.next_features)
    return learning and not warming


@kernel
def conclude(
    job: Job, reward: float, terminated: bool, truncated: bool, counts: bool, learns: bool
) -> None:
    """Learn from the step that led to `next_observation`, and move on to it.

    A step that does not count moves the episode on, but is neither learned from nor logged.
    """
    setup, world, step = job.setup, job.world, job.world.step
    if learns:
        if not learner.update(job.learner, setup.settings, setup.actions, step, reward, terminated):
            world.fault[0] = DIVERGED
    elif job.goal.learning:
        learner.cut(job.learner)

    step.age[0] += 1
    truncated = (truncated or step.age[0] >= setup.limit) and not terminated
    world.total[0] += reward
    world.discounted[0] += world.discount[0] * reward
    # Left to shrink, the discount would stick at the smallest float, which is slow to work with.
    world.discount[0] *= setup.settings.gamma if world.discount[0] > 1e-200 else 0.0
    world.running[0], world.decided[0] = not (terminated or truncated), False
    if counts:
        world.samples[0] += 1
        _record(job, reward, terminated, truncated)
        if not world.running[0]:
            _log_episode(job)
    assign(step.next_observation, step.observation)
    copy(step.next_features, step.features)


@kernel
def has_work(job: Job) -> bool:
    """Whether the run is short of its goal, and has room to write what happens."""
    return (
        job.world.fault[0] == SOUND
        and job.world.samples[0] < job.goal.samples
        and job.log.filled[0] < min(job.goal.episodes, len(job.log.returns))
        and not 0 < len(job.tape.rewards) == job.tape.filled[0]
    )


@kernel
def prepare(job: Job) -> bool:
    """Choose the next action, in a new episode if need be. False if the run cannot go on."""
    world, step, starts = job.world, job.world.step, job.goal.starts
    if not (has_work(job) and world.samples[0] < world.pause[0]):
        return False
    if not world.running[0]:
        given = starts[job.log.filled[0]] if len(starts) else world.state[:0]
        call(job.setup.start, (world.state, given, world.stream, step.next_observation))
        if not accept(job, 0.0):
            return False
        _arrive(job)
    _decide(job, job.goal.exploring)
    return True


@kernel
def accept(job: Job, reward: float) -> bool:
    """Whether the task's reward and `next_observation` are sound. If not, the run stops."""
    if abs(reward) <= LARGEST and is_sound(job.world.step.next_observation):
        return True
    job.world.fault[0] = BAD_INPUT
    return False


@kernel
def go_on(job: Job, budget: int) -> int:
    """Advance one run of a compiled task by at most `budget` steps, and return what is left of it."""
    world, step = job.world, job.world.step
    while budget > 0 and prepare(job):
        budget -= 1
        arguments = world.state, step.action, world.stream, step.next_observation
        reward, terminated = call_step(job.setup.advance, arguments)
        if accept(job, reward):
            conclude(job, reward, terminated, False, True, perceive(job, terminated, True))
    return budget


def roll(memory: Array, first: int, end: int, budget: int) -> int:
    """Advance runs `first` to `end` - 1 in turn, by at most `budget` steps in all.

    Returns the run that it stopped in, because the budget ran out or the run is due to pause;
    or `end`, if none has work left.
    """
    for run in range(first, end):
        job = fitted(take(memory[0], run), LAYOUT)
        budget = go_on(job, budget)
        if budget == 0 or job.world.samples[0] >= job.world.pause[0]:
            return run
    return end


def drive(
    memory: Array, run: int, flags: int, reward: float, terminated: bool, truncated: bool
) -> int:
    """Do part of one run's step, for an environment in Python.

    SEE       take up the observation in `next_observation`, unless the run is there already
    CONCLUDE  finish the step that led to `next_observation`; with IDLE, it does not count
    DECIDE    choose the next action, if the episode goes on; with NOISE_FREE, do not explore

    Returns the run's fault, with ENDED between episodes, and RESTING if this step left the run
    without work or due to pause. On BAD_INPUT nothing has changed.
    """
    job = take(memory[0], run)
    world, step = job.world, job.world.step
    if not (abs(reward) <= LARGEST and is_sound(step.next_observation)):
        return BAD_INPUT
    if flags & SEE and not (
        world.running[0] and are_equal(step.observation, step.next_observation)
    ):
        _arrive(job)
    resting = False
    if flags & CONCLUDE:
        counts = not flags & IDLE and not world.fault[0]
        learns = perceive(job, terminated, counts)
        conclude(job, reward, terminated, truncated, counts, learns)
        resting = not has_work(job) or world.samples[0] >= world.pause[0]
    if flags & DECIDE and world.running[0] and not resting:
        _decide(job, job.goal.exploring and not flags & NOISE_FREE)
    return int(world.fault[0]) | ENDED * (not world.running[0]) | RESTING * resting


def adopt(memory: Array, run: int, applied: Vector) -> None:
    """Make `applied` the action of the step in progress."""
    job = take(memory[0], run)
    step, actions = job.world.step, job.setup.actions
    if not job.world.decided[0]:  # Nothing was proposed, so compare it with the policy's mean.
        _decide(job, True)
        assign(step.mean, step.outputs)
        decode(actions, step.outputs, step.action)
    explain(actions, applied, step.action, step.outputs)


def query(memory: Array, observations: Array, out: Array, exploring: bool, values: bool) -> bool:
    """out[run, i] <- the action, or the value, at observations[run or 0, i].

    Returns False, at once, on an observation that is not finite.
    """
    for run in range(len(out)):
        job = take(memory[0], run)
        setup, step, rows = job.setup, job.world.step, observations[min(run, len(observations) - 1)]
        for i in range(len(rows)):
            if not is_sound(rows[i]):
                return False
            assign(rows[i], step.observation)
            _sense(job, step.observation, step.features)
            if values:
                out[run, i, 0] = learner.value(job.learner, setup.settings, setup.actions, step)
            else:
                step.held[0] = 0
                learner.act(job.learner, setup.settings, setup.actions, step, exploring)
                assign(step.action, out[run, i])
    return True
