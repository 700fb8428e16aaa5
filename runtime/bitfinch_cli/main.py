"""Finds the command, runs it, and turns failures into messages."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from bitfinch import BitfinchError, __version__

COMMANDS = {
    "quickstart": "train, save, run and fine-tune a digit reader",
    "train": "train a model on a table or an .npz file",
    "predict": "print each row's label",
    "eval": "measure a model's accuracy on labelled rows",
    "info": "describe a model",
    "bench": "check the kernel and time a model on this machine",
    "finetune": "adapt a model to new labelled rows",
    "learn": "take corrections one by one, and keep them in a profile",
    "import": "convert a 1-bit ONNX or QONNX model",
    "export": "write a model as ONNX, as C, or for inference only",
    "codec": "compress images to a fixed number of bytes, with a codec fitted on your own",
    "demo": "recognise activities from a phone's motion, and learn from your taps",
}


def _parser(name: str, description: str) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(name, description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def _explain(words: list[str]) -> int:
    """Answers --help and --version, or refuses what is not a command."""
    parser = _parser("bitfinch", "1-bit neural networks that keep learning on the device.")
    parser.add_argument("--version", action="version", version=f"bitfinch {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    parser.parse_args(words or ["--help"])
    return 2


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # Nothing here needs BLAS, and starting its threads is much of the time that importing numpy takes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        if words[:1] and words[0] in COMMANDS:  # importing only this one keeps start-up short
            module = import_module(f"bitfinch_cli.commands.{words[0]}")
            parser = _parser(f"bitfinch {words[0]}", f"To {COMMANDS[words[0]]}.")
            module.add_arguments(parser)
            parse = parser.parse_args if hasattr(module, "ACTIONS") else parser.parse_intermixed_args
            status: int | None = module.run(parse(words[1:]))
        else:
            status = _explain(words)
        sys.stdout.flush()
        return status or 0
    except BrokenPipeError:  # as in `bitfinch predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (BitfinchError, OSError, UnicodeError, MemoryError) as error:
        cause = "there is not enough memory for this" if isinstance(error, MemoryError) else error
        print(f"bitfinch: error: {cause}", file=sys.stderr)
        return 1
