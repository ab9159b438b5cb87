"""The figures that Aylward et al. (2019) report."""

import math

LAPSE, DECAY = "bandit4arm_lapse", "bandit4arm_lapse_decay"
TABLE_3A = {
    DECAY: 126289,
    LAPSE: 128198,
    "bandit4arm_4par": 128456,
    "bandit4arm_singleA_lapse": 129120,
    "igt_pvl_delta": 131774,
    "igt_pvl_decay": 132008,
    "bandit4arm_2par_lapse": 140144,
}
# The decay model did not converge under a single prior.
TABLE_3B: dict[str, dict[str, float]] = {
    LAPSE: {"group and condition": 128198, "group": 128166, "condition": 128225, "single": 128174},
    DECAY: {
        "group and condition": 126289,
        "group": 126094,
        "condition": 126233,
        "single": math.nan,
    },
}
TABLE_4_COLUMNS = ("symptomatic", "symptomatic_sd", "control", "control_sd", "lower", "upper")
TABLE_4 = {
    (LAPSE, "reward_sensitivity"): (7.47, 2.91, 9.61, 4.87, -4.55, 0.65),
    (LAPSE, "punishment_sensitivity"): (7.41, 7.21, 6.67, 4.83, -4.95, 2.24),
    (LAPSE, "reward_rate"): (0.31, 0.30, 0.25, 0.22, -0.11, 0.17),
    (LAPSE, "punishment_rate"): (0.51, 0.18, 0.31, 0.15, 0.08, 0.38),
    (LAPSE, "lapse"): (0.21, 0.10, 0.13, 0.11, 0.02, 0.20),
    (DECAY, "reward_sensitivity"): (11.41, 5.03, 10.94, 7.20, -4.77, 6.35),
    (DECAY, "punishment_sensitivity"): (4.64, 5.02, 3.00, 3.10, -0.87, 1.93),
    (DECAY, "reward_rate"): (0.21, 0.23, 0.23, 0.22, -0.13, 0.07),
    (DECAY, "punishment_rate"): (0.95, 0.01, 0.75, 0.14, 0.04, 0.26),
    (DECAY, "lapse"): (0.22, 0.10, 0.10, 0.03, 0.04, 0.18),
    (DECAY, "decay"): (0.61, 0.25, 0.41, 0.31, 0.10, 0.40),
}
STAY_F = {
    "outcome": 78,
    "outcome:group": 0.18,
    "outcome:condition": 2.6,
    "outcome:condition:group": 3.6,
}
# From the text for trait anxiety. Figure 4 has those for BDI, but not in a form that we can read.
SYMPTOM_R = {
    (LAPSE, "lapse", "stai_trait"): 0.32,
    (LAPSE, "punishment_rate", "stai_trait"): 0.28,
    (DECAY, "lapse", "stai_trait"): 0.42,
    (DECAY, "punishment_rate", "stai_trait"): 0.42,
    (DECAY, "decay", "stai_trait"): 0.19,
}
SWITCH_R = 0.84
