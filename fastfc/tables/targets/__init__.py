"""Labels and real targets: reading, summarizing, and the way to a network's outputs."""

from fastfc.tables.targets.learning import learn_target
from fastfc.tables.targets.reading import read_targets, target_names
from fastfc.tables.targets.summary import MAX_CLASSES, TargetSummary, summarize_targets
from fastfc.tables.targets.target import TARGET, TASKS, Target
from fastfc.tables.targets.tasks import infer_task

__all__ = [
    "MAX_CLASSES",
    "TARGET",
    "TASKS",
    "Target",
    "TargetSummary",
    "infer_task",
    "learn_target",
    "read_targets",
    "summarize_targets",
    "target_names",
]
