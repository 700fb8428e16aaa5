"""1-bit neural networks that keep learning on the device."""

from importlib import import_module
from typing import TYPE_CHECKING

from bitfinch.errors import BitfinchError

if TYPE_CHECKING:
    from bitfinch.learning.finetune import finetune
    from bitfinch.model.model import Model, load
    from bitfinch.training.loop import Progress
    from bitfinch.training.train import train

__version__ = "0.1.0"
__all__ = ["BitfinchError", "Model", "Progress", "finetune", "load", "train"]

# Imported on first use, so that a program which only predicts starts fast.
_HOMES = {
    "Model": "model.model",
    "load": "model.model",
    "train": "training.train",
    "Progress": "training.loop",
    "finetune": "learning.finetune",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bitfinch' has no attribute {name!r}")
    return getattr(import_module(f"bitfinch.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
