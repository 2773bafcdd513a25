"""What numpy has no function for, or none that one ONNX operator does well."""

from peddet.deploy.tracing import Tensor, op


def positive_part(values: Tensor) -> Tensor:
    return op("Relu", values)


def take(table: Tensor, indices: Tensor) -> Tensor:
    """`np.take`. In onnxruntime, GatherElements fetches single values six times as fast as Gather."""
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
    """The highest value in the square around each, of one plane or of (n, 1, rows, columns)."""
    if planes.ndim == 2:
        return dilated(planes[None, None], side).reshape(*planes.shape)
    return op("MaxPool", planes, kernel_shape=[side, side], pads=[side // 2] * 4)


def window_means(plane: Tensor, height: int, width: int) -> Tensor:
    """The mean under every window that fits, by the window's first value."""
    means = op("AveragePool", op("AveragePool", plane[None, None], kernel_shape=[height, 1]), kernel_shape=[1, width])
    return means.reshape(*means.shape[2:])


def block_means(image: Tensor, side: int) -> Tensor:
    """The means of whole square blocks. onnxruntime computes them once, however often they are asked of one image."""
    means = op("AveragePool", image[None, None], kernel_shape=[side, side], strides=[side, side])
    return means.reshape(*means.shape[2:])


def bilinear(image: Tensor, width: int, height: int) -> Tensor:
    return op("Resize", image, None, None, [height, width], mode="linear")
