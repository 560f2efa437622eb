"""What a user can do about each kind of doubt. A doubt whose own sentence already says so is not listed."""

_TRY_REPLAY = "For a stationary network, try --theory replay, which allows for this. Otherwise check with `validate`."
_TRY_RESPONSE = "Use --theory response, which includes this."
_VALIDATE = "Check with `validate` before you rely on these numbers."
_SIMULATE = "Take these numbers from `simulate`."

_CODES = {
    _TRY_REPLAY: (
        "coloured_noise",
        "large_correction",
        "large_events",
        "large_spikes",
        "limited_correction",
        "mixed_noise",
        "own_noise",
        "slow_noise",
        "slow_synapses",
        "unlike_neurons",
    ),
    _TRY_RESPONSE: ("filtered_input", "omitted_shared_input", "omitted_synapses", "one_time_constant", "short_window"),
    _VALIDATE: (
        "beyond_tables",
        "coarse_grid",
        "dense_input",
        "fast_race",
        "input_correlation",
        "large_kicks",
        "locking",
        "many_modes",
        "near_instability",
        "regular_at_bound",
        "regular_connected",
        "regular_counts",
        "regular_shared_noise",
        "release_dynamics",
        "sensitive_choice",
        "strong_correlation",
        "strong_coupling",
        "strong_excitation",
        "structured_sum",
        "unlike_pairs",
        "unresolved",
    ),
    _SIMULATE: ("no_covariances", "no_decision", "no_onset", "slow_fluctuations", "slow_time_constant", "switching"),
    "Check the sizes and units of the weights and the input, or see with `simulate` what the network does.": (
        "too_fast",
        "unconverged",
        "unstable",
    ),
    "Count in longer windows.": ("few_spikes", "one_spike"),
    "For populations of like neurons, try --theory density. Otherwise use `simulate`.": ("fast_course",),
    "Raise the bound.": ("low_bound",),
    "Read later, after the rise.": ("sharp_transient",),
    "Choose a state with start_rate_hz.": ("beside_saddle",),
    "Put the neurons that matter to you in measure.neurons.": ("variances_outside_subset",),
}
ADVICE = {code: advice for advice, codes in _CODES.items() for code in codes}
