"""What numpy has no function for, or none that one ONNX operator does well."""

import math
from collections.abc import Sequence

import numpy as np

from peddet.deploy.tracing import Tensor, op, portable


def positive_part(values: Tensor) -> Tensor:
    return op("Relu", values)


def take(table: Tensor, indices: Tensor) -> Tensor:
    """`np.take`. In onnxruntime, GatherElements fetches single values six times as fast as Gather."""
    if portable():  # OpenVINO has it the other way round
        return op("Gather", table.ravel(), indices)
    values = op("GatherElements", table.ravel(), indices.ravel())
    return values.reshape(*(-1 if length is None else length for length in indices.shape))


def indices_where(flags: Tensor) -> Tensor:
    return op("NonZero", flags).ravel()


def highest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` highest of a row of values, highest first, and their indices. Of equals, the earlier wins."""
    return op("TopK", values, [min(count, len(values))])


def neighbours(image: Tensor, down: int, right: int) -> Tensor:
    """For each pixel, the one so far below and to the right of it, repeating the edges. Negative pads cut."""
    return op("Pad", image, [-down, -right, down, right], mode="edge")


def dilated(planes: Tensor, side: int) -> Tensor:
    """The highest value in the square around each, of one plane or of a batch of them."""
    if planes.ndim == 2:
        return dilated(planes[None, None], side).reshape(*planes.shape)
    return op("MaxPool", planes, kernel_shape=[side, side], pads=[side // 2] * 4)


def window_means(plane: Tensor, height: int, width: int) -> Tensor:
    """The mean under every window that fits, by the window's first value."""
    means = op("AveragePool", op("AveragePool", plane[None, None], kernel_shape=[height, 1]), kernel_shape=[1, width])
    return means.reshape(*means.shape[2:])


def block_means(image: Tensor, side: int) -> Tensor:
    """The means of whole square blocks."""
    rows, columns = (length // side for length in image.shape)
    if not portable():
        means = op("AveragePool", image[None, None], kernel_shape=[side, side], strides=[side, side])
        return means.reshape(rows, columns)
    return block_sums([image[: side * rows, : side * columns]], side, 1 / side**2).reshape(rows, columns)


def block_sums(images: Sequence[Tensor], side: int, weight: float = 1) -> Tensor:
    """(images, blocks) of images that hold whole blocks. In OpenVINO this is quicker than pooling single channels."""
    columns = np.concatenate([image.reshape(-1, side, image.shape[1]).sum(axis=1) for image in images])
    run = math.gcd(columns.size // side, 16)  # blocks at a time, which fills a processor's vectors
    return (columns.reshape(-1, run * side) @ (weight * np.eye(run).repeat(side, axis=0))).reshape(len(images), -1)


def bilinear(image: Tensor, width: int, height: int) -> Tensor:
    if not portable():
        return op("Resize", image, None, None, [height, width], mode="linear")
    # Resize is only portable in four axes, where OpenVINO takes ten times as long for a single channel.
    places = ((np.arange(height) + 0.5) * len(image) / height - 0.5).clip(0, len(image) - 1)
    above = places.astype(np.int32)
    upper, lower = image[above], image[np.minimum(above + 1, len(image) - 1)]
    rows = upper + (places - above)[:, None] * (lower - upper)
    return op("Resize", rows[None, :, None], None, None, [1, height, 1, width], mode="linear").reshape(height, width)
