"""Pictures of what a `Model` or a `Network` has learned. Drawing one needs Matplotlib.

For a network, `y` is its targets or the class numbers: 0 and 1 for a single output, which
decides at 0.5, and otherwise the position of the output that should be the largest.
"""

from fastfc.plot.classes import confusion_matrix, decision_regions, rings
from fastfc.plot.contributions import effect, explanation, importances
from fastfc.plot.curves import learning_curves

__all__ = [
    "confusion_matrix",
    "decision_regions",
    "effect",
    "explanation",
    "importances",
    "learning_curves",
    "rings",
]
