"""The names of the studies and trainings. Nothing but the standard library is imported here."""

STUDIES = {
    "published-ring": "In the ring of Ma, Lu and Feng (2025), does the classic covariance track the error?",
    "working-memory": "Is the drift of a ring attractor's memory predicted, and which confidence knows its error?",
    "introspection": "Does a network's confidence monitor its own state, or only notice that a stimulus is hard?",
    "emergence": "Does metacognition grow smoothly with a network's size and counting window, or does it jump?",
    "cognitive-tasks": "Does a network that learnt cognitive tasks work as spikes, and have an untrained confidence?",
    "noise": "How does the background noise shape the accuracy and the metacognition of a ring attractor?",
    "correlations": "How does shared noise shape the accuracy and the metacognition of a ring attractor?",
    "heterogeneity": "How do differences between neurons shape the accuracy and the metacognition of a ring attractor?",
    "validity": "In which small networks does each theory of single neurons agree with the spikes?",
    "reliability": "What does the covariance add to confidence, when stimuli differ in their noise?",
    "confidence": "Do the forecasts of single-trial confidence, Fisher information and reaction times hold on spikes?",
    "decision": "Are the decisions of Wang's network predicted, and is the gap between its pools a confidence?",
    "benchmarks": "How well do the theories of populations predict the field's benchmark networks?",
}
"""The question that each study asks. It stands in the command's help, and opens the study's report."""
TRAININGS = {
    "ring": "a ring attractor, by reservoir training",
    "cognitive-tasks": "16 tasks, by backpropagation (needs torch); the same command resumes it",
    "classifier": "a feedforward classifier, on --stimuli and --labels or on digits (needs torch)",
}
