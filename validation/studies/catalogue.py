"""The names of the studies and trainings. Nothing but the standard library is imported here."""

STUDIES = {
    "published-ring": "the ring of Ma, Lu and Feng (2025): does the classic covariance track the error?",
    "working-memory": "a ring that holds in spikes: predicted spread, coverage, and three confidences",
    "introspection": "five tests of whether a network's confidence monitors its own state",
    "emergence": "metacognition against network size and counting window: smooth, or a jump?",
    "cognitive-tasks": "a network trained on 16 tasks, run as spikes: accuracy, and confidence that nobody trained",
    "noise": "accuracy and metacognition of retrained networks against their background noise",
    "correlations": "the same against the correlation of that noise",
    "heterogeneity": "the same against the differences between neurons",
    "validity": "a map of where each theory agrees with Brian2",
    "reliability": "stimuli with the same evidence and different noise: what does the covariance add to confidence?",
    "confidence": "single-trial confidence, Fisher information, reaction times and stopping early, against spikes",
    "decision": "Wang's decision network by theory and as spikes, and the gap between its pools as a confidence",
    "benchmarks": "CUBA, COBA, AdEx, strong coupling and the microcircuit: each population theory beside Brian2",
}
TRAININGS = {
    "ring": "a ring attractor, by reservoir training",
    "cognitive-tasks": "16 tasks, by backpropagation (needs torch); the same command resumes it",
    "classifier": "a feedforward classifier, on --stimuli and --labels or on digits (needs torch)",
}
