"""DETR with a ResNet-50, as its authors trained it on COCO (Carion et al., 2020), run on grey pictures.

The published weights are used as they are, with PyTorch alone.
"""

import math

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from peddet.training.networks.descent import reduced_precision

REPOSITORY = "facebook/detr-resnet-50"
BLOCKS = (3, 4, 6, 3)  # of each of the ResNet's stages
LAYERS, HEADS, WIDTH = 6, 8, 256  # of the transformer
PERSON = 1  # COCO's class
MEAN, DEVIATION = 0.45, 0.226  # of the pictures that it was trained on

_RESNET = "model.backbone.conv_encoder.model."


class Detr:
    def __init__(self) -> None:
        self._weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))

    @torch.no_grad()
    def people(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """100 boxes in a float32 picture from 0 to 1, and the chance that each is a person."""
        with reduced_precision():
            features = self._resnet(torch.from_numpy(image))
            tokens = functional.conv2d(features, *self._layer("model.input_projection"))[0].flatten(1).T.float()
            queries = self._transformer(tokens, _positions(*features.shape[2:]))
        chances = self._linear("class_labels_classifier", queries).softmax(dim=1)[:, PERSON]
        for layer in range(2):
            queries = self._linear(f"bbox_predictor.layers.{layer}", queries).relu()
        centres, sizes = self._linear("bbox_predictor.layers.2", queries).sigmoid().split(2, dim=1)
        shares = torch.cat([centres - sizes / 2, centres + sizes / 2], dim=1).clamp(0, 1)
        return shares.numpy() * (image.shape[::-1] * 2), chances.numpy()

    def _resnet(self, image: Tensor) -> Tensor:
        colour = ((image - MEAN) / DEVIATION).expand(1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        features = functional.max_pool2d(self._convolved("conv1", "bn1", colour, 2).relu_(), 3, 2, 1)
        for stage, blocks in enumerate(BLOCKS, 1):
            for block in range(blocks):
                name, stride = f"layer{stage}.{block}.", 2 if stage > 1 and block == 0 else 1
                branch = self._convolved(name + "conv1", name + "bn1", features).relu_()
                branch = self._convolved(name + "conv2", name + "bn2", branch, stride).relu_()
                if block == 0:
                    features = self._convolved(name + "downsample.0", name + "downsample.1", features, stride)
                features = self._convolved(name + "conv3", name + "bn3", branch).add_(features).relu_()
        return features

    def _convolved(self, name: str, normalisation: str, features: Tensor, stride: int = 1) -> Tensor:
        parts = ("weight", "bias", "running_mean", "running_var")
        scale, shift, mean, variance = (self._weights[f"{_RESNET}{normalisation}.{part}"] for part in parts)
        gain = scale / torch.sqrt(variance + 1e-5)
        kernel = self._weights[f"{_RESNET}{name}.weight"] * gain[:, None, None, None]
        return functional.conv2d(features, kernel, shift - mean * gain, stride, kernel.shape[-1] // 2)

    def _transformer(self, tokens: Tensor, positions: Tensor) -> Tensor:
        for layer in range(LAYERS):
            name, placed = f"model.encoder.layers.{layer}.", tokens + positions
            tokens = self._fed_forward(name, self._attended(name + "self_attn", tokens, placed, placed, tokens))
        slots = self._weights["model.query_position_embeddings.weight"]
        queries = torch.zeros_like(slots)
        for layer in range(LAYERS):
            name = f"model.decoder.layers.{layer}."
            queries = self._attended(name + "self_attn", queries, queries + slots, queries + slots, queries)
            queries = self._attended(name + "encoder_attn", queries, queries + slots, tokens + positions, tokens)
            queries = self._fed_forward(name, queries)
        return self._normalised("model.decoder.layernorm", queries)

    def _attended(self, name: str, rows: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        def heads(part: str, inputs: Tensor) -> Tensor:
            return self._linear(f"{name}.{part}_proj", inputs).unflatten(1, (HEADS, -1)).transpose(0, 1)[None]

        mixed = functional.scaled_dot_product_attention(heads("q", queries), heads("k", keys), heads("v", values))
        change = self._linear(f"{name}.out_proj", mixed[0].transpose(0, 1).flatten(1))
        return self._normalised(f"{name}_layer_norm", rows + change)

    def _fed_forward(self, name: str, rows: Tensor) -> Tensor:
        change = self._linear(name + "fc2", self._linear(name + "fc1", rows).relu())
        return self._normalised(name + "final_layer_norm", rows + change)

    def _linear(self, name: str, rows: Tensor) -> Tensor:
        return functional.linear(rows, *self._layer(name))

    def _normalised(self, name: str, rows: Tensor) -> Tensor:
        return functional.layer_norm(rows, (WIDTH,), *self._layer(name))

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]


def _positions(rows: int, columns: int) -> Tensor:
    """Sines and cosines of each token's row, and then of its column."""
    periods = 10_000 ** (torch.arange(WIDTH // 4) / (WIDTH // 4))

    def waves(count: int) -> Tensor:
        angles = 2 * math.pi * torch.arange(1, count + 1)[:, None] / count / periods
        return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)

    return torch.cat(torch.broadcast_tensors(waves(rows)[:, None], waves(columns)[None]), dim=2).flatten(0, 1)
