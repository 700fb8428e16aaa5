import math
import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from typing import Any

from bitfinch import BitfinchError, Codec
from bitfinch.codec.codes import USUAL_SWEEPS
from bitfinch.codec.images import spread
from bitfinch.codec.stored import HEADER, METHODS
from bitfinch.files import write_atomically
from bitfinch.inputs.picture_files import MOST_PIXELS
from bitfinch_cli import options
from bitfinch_cli.image_files import SUFFIX, Job, images_in, plan_jobs, png_bytes, side_by_side
from bitfinch_cli.output import note, printable, report, size_text

ACTIONS = {
    "fit": "learn a codec from your images, and report its quality",
    "encode": "compress images",
    "decode": "turn compressed images into PNG files",
    "eval": "report a codec's MSE, PSNR and SSIM",
}
IMAGES = "a picture, a folder of them, or an .npz or .npy file"
HELD_OUT_FROM, MOST_HELD_OUT, REPORTED_VALUES = 20, 200, 1 << 25


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    fit, encode, decode, judge = (
        actions.add_parser(a, help=does, description=f"To {does}.") for a, does in ACTIONS.items()
    )
    for action in (encode, decode, judge):
        action.add_argument("codec", metavar="CODEC", help="a file that `codec fit` wrote")
    for action in (fit, encode, judge):
        action.add_argument("inputs", nargs="+", metavar="IMAGES", help=IMAGES)
    decode.add_argument("inputs", nargs="+", metavar="FILE", help=f"a {SUFFIX} file, or a folder of them")

    fit.add_argument("-o", "--output", required=True, metavar="FILE", help="where to save the codec")
    fit.add_argument("--ratio", type=float, default=16, help="raw bytes for each compressed one (default: 16)")
    fit.add_argument("--seconds", type=float, help="how long to fit for")
    fit.add_argument("--sweeps", type=int, help="or how many rounds")
    fit.add_argument("--method", choices=METHODS, default=METHODS[0], help=f"(default: {METHODS[0]})")
    fit.add_argument("--fragment", type=int, metavar="SIDE", help="in pixels (default: from the data)")
    fit.add_argument("--shared", action=BooleanOptionalAction, help="whether all places use the same machines")
    fit.add_argument("--stack", type=int, nargs="+", default=[], metavar="WIDTH", help="hidden layers below the code")
    options.add_seed(fit)
    encode.add_argument("--sweeps", type=int, default=USUAL_SWEEPS, help=f"of annealing (default: {USUAL_SWEEPS})")
    for action in (encode, decode):
        action.add_argument("-o", "--output", required=True, metavar="PATH", help="a file, or for several a folder")
        action.add_argument("--bare", action="store_true", help="no header: for images of the fitted size")
        action.add_argument("--force", action="store_true", help="replace files that are in the folder already")
    for action in (fit, judge):
        action.add_argument("--plot", metavar="FILE", help="a PNG file of originals beside their reconstructions")
        options.add_json(action)
    for action in (fit, encode, decode, judge):
        options.add_threads(action)


def run(arguments: Namespace) -> int:
    if getattr(arguments, "plot", None):
        options.check_output(arguments.plot, getattr(arguments, "codec", None), *arguments.inputs)
        if not arguments.plot.lower().endswith(".png") or arguments.plot == getattr(arguments, "output", None):
            raise BitfinchError(f"the plot {arguments.plot} must be a file of its own that ends in .png")
    if arguments.action == "fit":
        _fit(arguments)
        return 0
    codec = Codec.load(arguments.codec, arguments.threads)
    if arguments.action == "eval":
        _report(arguments, codec, arguments.codec, images_in(arguments.inputs, "test"), "images")
        return 0
    return _convert(arguments, codec)


def _fit(arguments: Namespace) -> None:
    options.check_output(arguments.output, *arguments.inputs)
    images = images_in(arguments.inputs, "train")
    rest, held = _split(images)
    settings = {
        name: getattr(arguments, name)
        for name in ("sweeps", "method", "fragment", "shared", "stack", "seed", "threads")
    }
    codec = Codec.fit(rest, arguments.ratio, arguments.seconds, **settings)
    codec.save(arguments.output)
    judged, kind = (held, "held-out images") if len(held) else (rest, "training images")
    _report(arguments, codec, arguments.output, judged[: max(1, REPORTED_VALUES // math.prod(codec.shape))], kind)


def _split(images: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    """Into those to fit on and those to report on."""
    count = min(MOST_HELD_OUT, len(images) // 10) if len(images) >= HELD_OUT_FROM else 0
    if not isinstance(images, list):  # an array's last ones, which spares a copy
        return images[: len(images) - count], images[len(images) - count :]
    held = spread(len(images), count)
    return [image for index, image in enumerate(images) if index not in held], [images[index] for index in held]


def _report(arguments: Namespace, codec: Codec, path: str, images: Any, kind: str) -> None:
    quality, size = codec.report(images), os.path.getsize(path)
    if arguments.plot:
        write_atomically(arguments.plot, png_bytes(side_by_side(codec, images)))
    design = {"method": codec.method, "shape": codec.shape, "ratio": codec.ratio, "fragment": codec.fragment}
    facts = quality._asdict() | design | {"shared": codec.shared, "codec_bytes": size}
    facts["psnr"] = quality.psnr if quality.mse else None  # JSON has no infinity
    cut = (
        f"{codec.fragment[1]} x {codec.fragment[0]}, with {'shared machines' if codec.shared else 'machines by place'}"
    )
    lines = {
        "codec": f"{path}, {size_text(size)}: {codec.method}, on fragments of {cut}",
        "budget": f"{codec.bytes_per_image:,} bytes for {codec.shape[1]:,} x {codec.shape[0]:,} pixels",
        "quality": f"{quality}, on {quality.images:,} {kind}",
    }
    report(arguments.json, facts, lines)


def _convert(arguments: Namespace, codec: Codec) -> int:
    """One bad file among many stops no other."""
    encodes = arguments.action == "encode"
    jobs, failures = plan_jobs(arguments.inputs, arguments.output, arguments.codec, encodes, arguments.force), 0
    for job in jobs:
        try:
            content = _encoded(codec, job, arguments) if encodes else _decoded(codec, job, arguments.bare)
        except BitfinchError as error:
            note(f"bitfinch: error: {error if job.name in str(error) else f'{job.name}: {error}'}")
            failures += 1
            continue
        os.makedirs(os.path.dirname(job.target) or ".", exist_ok=True)
        write_atomically(job.target, content)
    if len(jobs) > 1:
        print(f"Saved {len(jobs) - failures:,} of {len(jobs):,} images in {printable(arguments.output)}")
    elif not failures:
        print(f"Saved {printable(jobs[0].target)}: {len(content):,} bytes")
    return int(failures > 0)


def _encoded(codec: Codec, job: Job, arguments: Namespace) -> bytes:
    content = codec.encode(job.source, header=True, sweeps=arguments.sweeps)
    if arguments.bare and HEADER.unpack_from(content)[2:] != codec.shape[:2]:
        raise BitfinchError(f"--bare needs an image of {codec.shape[1]:,} x {codec.shape[0]:,} pixels, as in fitting")
    return content[HEADER.size :] if arguments.bare else content


def _decoded(codec: Codec, job: Job, bare: bool) -> bytes:
    try:
        with open(job.source, "rb") as file:
            content = file.read(min(os.fstat(file.fileno()).st_size, 4 * MOST_PIXELS) or 1 << 24)  # a pipe has no size
    except OSError as error:
        raise BitfinchError(f"cannot read {job.source}: {error.strerror}") from None
    return png_bytes(codec.decode(content, header=not bare))
