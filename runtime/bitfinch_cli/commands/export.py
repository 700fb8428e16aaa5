import os
from argparse import ArgumentParser, Namespace

import bitfinch_converters
from bitfinch import BitfinchError
from bitfinch.learning.side import for_inference
from bitfinch_cli import options
from bitfinch_cli.output import size_text


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    forms = "X.onnx, X.h or X.c, or X.finch for inference only"
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=forms)


def run(arguments: Namespace) -> None:
    path = arguments.output
    options.check_output(path, arguments.model, arguments.profile)
    model = options.load_model(arguments)
    match os.path.splitext(path)[1].lower():
        case ".onnx":
            bitfinch_converters.to_onnx(model, path)
        case ".h" | ".c":
            bitfinch_converters.to_c(model, path)
        case ".finch":
            for_inference(model).save(path)
        case _:
            raise BitfinchError(f"{path} must end in .onnx, .h, .c or .finch, which tells what to write")
    print(f"Saved {path}: {size_text(os.path.getsize(path))}")
