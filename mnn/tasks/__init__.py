"""Cognitive tasks, and the networks that are trained on them. Only `training` imports torch."""

from .battery import TASKS
from .checkpoint import load_network
from .design import Design, Stimulus
from .network import TaskNetwork
from .trials import Trials, draw_trials

__all__ = ["TASKS", "Design", "Stimulus", "TaskNetwork", "Trials", "draw_trials", "load_network"]
