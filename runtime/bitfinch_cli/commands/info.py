from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from bitfinch.learning.side import for_inference
from bitfinch_cli import options
from bitfinch_cli.output import describe_layers, listing, report, size_text


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    options.add_json(parser)


def run(arguments: Namespace) -> None:
    model = options.load_model(arguments)
    encoder, widths, labels = model.encoder, model.widths, model.labels.tolist()
    size, inference_size = len(model.to_bytes()), len(for_inference(model).to_bytes())
    clusters = len(model.learning.summary.classes) if model.learning else None
    layers = describe_layers(model)
    source = encoder.source
    names = getattr(source, "names", None) or encoder.names
    facts = {
        "source": source and {"kind": source.kind} | asdict(source),
        "input_shape": encoder.shape,
        "columns": names,
        "widths": widths,
        "weights": model.weight_count,
        "layers": layers,
        "task": model.task,
        "labels": labels,
        "bytes": size,
        "inference_bytes": inference_size,
        "summary_clusters": clusters,
    }
    lines = {
        "input": str(source or " x ".join(map(str, encoder.shape)) + " values")
        + (f": {listing(names)}" if names else ""),
        "layers": f"{'-'.join(map(str, widths))}, {model.weight_count:,} weights",
        **{f"  {index}": text for index, text in enumerate(layers, 1)},
        **({"output": "a number"} if model.is_regression else {"classes": f"{len(labels):,}: {listing(labels)}"}),
        "size": f"{size_text(size)}, of which inference needs {size_text(inference_size)}",
        "learning": "no learning section" if clusters is None else f"a summary of {clusters} clusters",
    }
    report(arguments.json, facts, lines)
