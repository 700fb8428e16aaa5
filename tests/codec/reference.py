"""Decoding in plain numpy, as docs/codec.md describes it, and images to try it on."""

import json

import numpy as np


def decoded_fragments(weights, class_bits, level_bits, code, groups, background):
    """Also how many bits it read."""
    rows, shifts, biases = (part.astype(np.int64) for part in weights)
    bits = np.unpackbits(np.frombuffer(code, np.uint8), bitorder="little").astype(np.int64)
    width = class_bits + level_bits
    choices = bits[: width * len(groups)].reshape(len(groups), width) @ (1 << np.arange(width))
    at, sums = width * len(groups), []
    for group, choice in zip(groups, choices, strict=True):
        level, number = divmod(choice, 2**class_bits)
        number += group * 2**class_bits
        length = rows.shape[1] * level // (2**level_bits - 1) if level_bits else rows.shape[1]
        used = (rows[number] << shifts[number, :, None])[:length]
        sums.append(biases[number] + 32 - (used.sum(axis=0) >> 1) + bits[at : at + length] @ used)
        at += length
    values = (np.array(sums).astype(np.int16) >> 6) + (128 if background is None else background.astype(int))
    return values.clip(0, 255).astype(np.uint8), at


def decoded_image(path, code):
    """Of the fitted size, from the codec's file as the safetensors package reads it."""
    from safetensors import safe_open

    with safe_open(path, "numpy") as file:
        structure, tensors = json.loads(file.metadata()["structure"]), {x: file.get_tensor(x) for x in file.keys()}  # noqa: SIM118
    (height, width, *channels), (tall, wide) = structure["shape"], structure["fragment"]
    corners = [(y, x) for y in range(0, height, tall) for x in range(0, width, wide)]
    image = np.full((height + tall, width + wide, *(channels or [1])), 128, np.uint8)
    image[:height, :width] = tensors.get("background", 128)
    for layer in reversed(range(structure["layers"])):
        weights = [tensors[f"{layer}.{name}"] for name in ("rows", "shifts", "biases")]
        groups = np.arange(len(corners)) % (len(weights[0]) >> structure["class_bits"])
        behind = None if layer else np.array([image[y : y + tall, x : x + wide].ravel() for y, x in corners])
        values, _ = decoded_fragments(weights, structure["class_bits"], structure["level_bits"], code, groups, behind)
        code = np.packbits(values >= 128, bitorder="little").tobytes()
    for (y, x), fragment in zip(corners, values, strict=True):
        image[y : y + tall, x : x + wide] = fragment.reshape(tall, wide, -1)
    return image[:height, :width].reshape(structure["shape"])


def clouds(count, height, width, seed=0):
    """Synthetic colour images whose detail falls with its frequency, as a photo's does."""
    rng = np.random.default_rng(seed)
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)) + 1 / 16
    planes = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(count, 3, height, width))) / frequency**2, (height, width))
    planes = (planes[:, :1] + 0.3 * planes) * rng.uniform(0.5, 1.5, (count, 1, 1, 1))
    return (128 + planes * (40 / planes.std())).clip(0, 255).astype(np.uint8).transpose(0, 2, 3, 1)
