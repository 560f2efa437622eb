"""The names of the studies and trainings. Nothing but the standard library is imported here."""

STUDIES = {
    "published-ring": "the ring of Ma, Lu and Feng (2025): does the classic covariance track the error?",
    "working-memory": "a ring that holds in spikes: predicted spread, coverage, and three confidences",
}
TRAININGS = {"ring": "a ring attractor, by reservoir training"}
