"""1-bit neural networks that keep learning on the device."""

from importlib import import_module
from typing import TYPE_CHECKING

from bitfinch.errors import BitfinchError

if TYPE_CHECKING:
    from bitfinch.codec.codec import Codec
    from bitfinch.learning.feedback import Feedback
    from bitfinch.learning.finetune import HeldBackWarning, finetune
    from bitfinch.learning.learner import Learner
    from bitfinch.learning.remember import remember
    from bitfinch.model.model import Model, load
    from bitfinch.training.evolve import EvolutionProgress, evolve
    from bitfinch.training.loop import Progress
    from bitfinch.training.train import train

__version__ = "0.1.0"
__all__ = [
    "BitfinchError",
    "Codec",
    "EvolutionProgress",
    "Feedback",
    "HeldBackWarning",
    "Learner",
    "Model",
    "Progress",
    "evolve",
    "finetune",
    "load",
    "remember",
    "train",
]

# Imported on first use, so that a program which only predicts starts fast.
_HOMES = {
    "Codec": "codec.codec",
    "Model": "model.model",
    "load": "model.model",
    "train": "training.train",
    "Progress": "training.loop",
    "evolve": "training.evolve",
    "EvolutionProgress": "training.evolve",
    "finetune": "learning.finetune",
    "HeldBackWarning": "learning.finetune",
    "remember": "learning.remember",
    "Learner": "learning.learner",
    "Feedback": "learning.feedback",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bitfinch' has no attribute {name!r}")
    return getattr(import_module(f"bitfinch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
