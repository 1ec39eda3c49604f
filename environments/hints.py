"""Each learner's default settings on the paper's tasks, from a search (see bench/tune.py)."""

from typing import Any

Hints = dict[str, dict[str, Any]]

POLE: Hints = {
    "dyna-lstd-pa": {
        "ridge": 0.033,
        "actor_ridge": 0.03,
        "sigma": 0.5,
        "sigma_floor": 0.02,
        "sigma_steps": 200,
        "overshoot": 2,
    },
    "cacla": {
        "gamma": 0.969,
        "lam": 0.2,
        "critic_rate": 1.4,
        "actor_rate": 2.3,
        "sigma": 0.64,
        "sigma_floor": 0.066,
        "sigma_steps": 270,
        "overshoot": 2.1,
    },
    "dyna-lfa-ps": {
        "gamma": 0.932,
        "value_rate": 0.97,
        "model_rate": 3.4,
        "planning_rate": 0.012,
        "epsilon": 0.36,
        "epsilon_floor": 0.00088,
        "epsilon_steps": 84,
        "hold": 1,
    },
    "online-lspi": {
        "gamma": 0.848,
        "ridge": 0.019,
        "interval": 19,
        "epsilon": 0.16,
        "epsilon_floor": 0.00086,
        "epsilon_steps": 170,
        "hold": 1,
    },
}

MAZE: Hints = {
    "dyna-lstd-pa": {
        "ridge": 0.033,
        "actor_ridge": 0.08,
        "sigma": 0.6,
        "sigma_floor": 0.2,
        "sigma_steps": 350,
    },
    "online-lspi": {
        "heading_points": 4,
        "hold": 4,
        "gamma": 0.984,
        "ridge": 0.13,
        "interval": 5,
        "epsilon": 0.24,
        "epsilon_floor": 0.015,
        "epsilon_steps": 470,
    },
    "dyna-lfa-ps": {
        "heading_points": 4,
        "gamma": 0.995,
        "value_rate": 1.7,
        "model_rate": 0.32,
        "planning_rate": 0.0043,
        "epsilon": 0.24,
        "epsilon_floor": 0.015,
        "epsilon_steps": 370,
        "hold": 4,
    },
    "cacla": {
        "gamma": 0.982,
        "lam": 0.2,
        "critic_rate": 3.1,
        "actor_rate": 0.86,
        "sigma": 0.27,
        "sigma_floor": 0.16,
        "sigma_steps": 2800,
        "overshoot": 1.2,
    },
}

PENDULUM: Hints = {
    "dyna-lstd-pa": {
        "ridge": 0.033,
        "actor_ridge": 0.08,
        "sigma": 0.45,
        "sigma_floor": 0.13,
        "sigma_steps": 350,
        "overshoot": 1.1,
    },
    "online-lspi": {"ridge": 0.07, "epsilon": 0.7, "epsilon_steps": 5000, "hold": 16},
    "cacla": {
        "gamma": 0.993,
        "lam": 0.33,
        "critic_rate": 1.8,
        "actor_rate": 2.5,
        "sigma": 0.53,
        "sigma_floor": 0.23,
        "sigma_steps": 1200,
        "overshoot": 2.1,
    },
    "dyna-lfa-ps": {
        "gamma": 0.988,
        "value_rate": 1.3,
        "model_rate": 0.92,
        "planning_rate": 0.0054,
        "epsilon": 0.22,
        "epsilon_floor": 0.079,
        "epsilon_steps": 2400,
        "hold": 30,
    },
}

ROBOT: Hints = {
    "dyna-lstd-pa": {
        "ridge": 0.033,
        "actor_ridge": 0.08,
        "sigma": 0.6,
        "sigma_floor": 0.2,
        "sigma_steps": 350,
    },
    "online-lspi": {
        "heading_points": 4,
        "gamma": 0.878,
        "ridge": 0.011,
        "interval": 8,
        "epsilon": 0.84,
        "epsilon_floor": 0.026,
        "epsilon_steps": 1200,
        "hold": 1,
    },
    "cacla": {
        "gamma": 0.911,
        "lam": 0.14,
        "critic_rate": 0.44,
        "actor_rate": 0.75,
        "sigma": 0.22,
        "sigma_floor": 0.045,
        "sigma_steps": 910,
        "overshoot": 1.4,
    },
    "dyna-lfa-ps": {
        "gamma": 0.742,
        "value_rate": 0.21,
        "model_rate": 0.68,
        "planning_rate": 0.036,
        "epsilon": 0.16,
        "epsilon_floor": 0.022,
        "epsilon_steps": 510,
        "hold": 1,
    },
}

GRID_MAZE: Hints = {
    "cacla": {
        "gamma": 0.872,
        "lam": 0.84,
        "critic_rate": 0.28,
        "actor_rate": 0.18,
        "sigma": 0.3,
        "sigma_floor": 0.072,
        "sigma_steps": 640,
        "overshoot": 1.5,
    },
    "dyna-lfa-ps": {
        "gamma": 0.975,
        "value_rate": 0.17,
        "model_rate": 0.49,
        "planning_rate": 0.38,
        "epsilon": 0.054,
        "epsilon_floor": 0.0053,
        "epsilon_steps": 470,
        "hold": 1,
    },
    "dyna-q": {
        "gamma": 0.981,
        "value_rate": 1,
        "epsilon": 0.023,
        "epsilon_floor": 0.00082,
        "epsilon_steps": 150,
        "hold": 1,
    },
}
