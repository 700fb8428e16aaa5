"""ONNX and QONNX in; standard ONNX and C out. The ONNX converters need the extra: pip install 'bitfinch[onnx]'."""

from importlib import import_module
from typing import TYPE_CHECKING

from bitfinch import BitfinchError

if TYPE_CHECKING:
    from bitfinch_converters.c_out import to_c
    from bitfinch_converters.onnx_in import from_onnx
    from bitfinch_converters.onnx_out import to_onnx

__all__ = ["from_onnx", "to_c", "to_onnx"]
_HOMES = {"from_onnx": "onnx_in", "to_onnx": "onnx_out", "to_c": "c_out"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'bitfinch_converters' has no attribute {name!r}")
    try:
        return getattr(import_module(f"bitfinch_converters.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        raise BitfinchError(f"this needs the package {error.name}: pip install 'bitfinch[onnx]'") from None


def __dir__() -> list[str]:
    return __all__
