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
    "bench": "time a model on this machine",
    "finetune": "adapt a model to new labelled rows",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # Nothing here needs BLAS, and starting its threads is much of the time that importing numpy takes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parser = argparse.ArgumentParser(prog="bitfinch", description="1-bit neural networks that learn on the device.")
    parser.add_argument("--version", action="version", version=f"bitfinch {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
            if words[:1] == [name]:  # importing only this one keeps start-up short
                module = import_module(f"bitfinch_cli.commands.{name}")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        arguments = parser.parse_args(words or ["--help"])
        status: int | None = arguments.run(arguments)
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
