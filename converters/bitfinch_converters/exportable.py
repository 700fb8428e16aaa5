"""What ONNX and C can hold of a model."""

from bitfinch import BitfinchError, Model
from bitfinch.learning.side import for_inference


def exportable(model: Model) -> Model:
    encoder = model.encoder
    if encoder.source or encoder.texts:
        takes = encoder.source or "free text"
        raise BitfinchError(f"this model takes {takes}; that preprocessing cannot be exported to ONNX or C")
    if model.is_one_class:
        raise BitfinchError("a model with one class answers only with its unfamiliarity, which ONNX and C exports lack")
    return for_inference(model)
