import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bitfinch import BitfinchError
from bitfinch.errors import CellError, whole_number
from bitfinch_cli import options
from bitfinch_cli.output import note
from bitfinch_demo.motion import UNITS
from bitfinch_demo.sources import Source
from bitfinch_demo.sources.browser import Browser
from bitfinch_demo.sources.playback import Playback
from bitfinch_demo.sources.simulator import Simulator
from bitfinch_demo.sources.termux import TermuxSensors
from bitfinch_demo.termux.commands import is_termux

SOURCES: dict[str, type[Source]] = {"termux": TermuxSensors, "browser": Browser, "simulator": Simulator}


def add_arguments(parser: ArgumentParser) -> None:
    state = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "bitfinch", "demo")
    parser.add_argument("data", nargs="?", metavar="RECORDING", help="a CSV file to play instead of live motion")
    parser.add_argument("--source", choices=SOURCES, help="of live motion (default: termux in Termux, else simulator)")
    parser.add_argument("--units", choices=UNITS, default="android", help="of the recording (default: android)")
    parser.add_argument(
        "--state", type=Path, default=state, metavar="FOLDER", help="for what it learns (default: %(default)s)"
    )
    parser.add_argument("--port", type=int, default=8765, help="on 127.0.0.1; 0 takes a free one (default: 8765)")
    parser.add_argument("--no-open", action="store_true", help="in Termux, do not open the page")
    options.add_table_options(parser)


def run(arguments: Namespace) -> None:
    try:
        from bitfinch_demo.running import serve
    except ModuleNotFoundError:
        raise BitfinchError("the demo needs Flask and waitress: pip install 'bitfinch[demo]'") from None
    port = whole_number("the port", arguments.port, 0, 65535)
    serve(_source(arguments), arguments.state.expanduser(), port, is_termux() and not arguments.no_open)


def _source(arguments: Namespace) -> Source:
    if arguments.data is None:
        return SOURCES[arguments.source or ("termux" if is_termux() else "simulator")]()
    if arguments.source:
        raise BitfinchError("give a recording or --source, not both")
    return read_recording(arguments)


def read_recording(arguments: Namespace) -> Playback:
    from bitfinch.inputs.picture_files import SUFFIXES  # live motion needs neither, and a phone's memory is spared them
    from bitfinch_cli.reading.data import read_data

    if os.path.isdir(arguments.data) or arguments.data.lower().endswith(SUFFIXES):
        raise BitfinchError(f"{arguments.data} is not a CSV file")
    data = read_data(arguments, None, labelled=False, part="test")
    with data.located():
        try:
            playback = Playback(data.x, arguments.units)
        except CellError:
            raise
        except BitfinchError as error:
            raise BitfinchError(f"{data.path}: {error}") from None
    note(f"Playing {playback.samples.times[-1]:,.0f} s of {', '.join(playback.columns or [data.path])}")
    return playback
