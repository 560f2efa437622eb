"""The names of the studies and trainings. Nothing but the standard library is imported here."""

STUDIES = {
    "published-ring": "the ring of Ma, Lu and Feng (2025): does the classic covariance track the error?",
    "working-memory": "a ring that holds in spikes: predicted spread, coverage, and three confidences",
    "introspection": "five tests of whether a network's confidence monitors its own state",
    "emergence": "metacognition against network size and counting window: smooth, or a jump?",
}
TRAININGS = {"ring": "a ring attractor, by reservoir training"}
