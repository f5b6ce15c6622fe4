"""Builds an ONNX graph of a BERT encoder (Devlin et al. 2019) from its weights, so that it runs without PyTorch.

The dense layers use 8-bit quantization. Activations are scaled per token, so results do not depend on the batch.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from corpusvec.train.teacher.models import read_json

_CONTRIB_DOMAIN = "com.microsoft"
_MAX_QUANTIZED_WEIGHT = 63  # Without VNNI, two products are added in 16 bits, which larger weights would overflow.


def build_bert_graph(file: Path) -> bytes:
    """Return a serialized ONNX model of the safetensors `file`, from unpadded `input_ids` to `last_hidden_state`."""
    config = read_json(file.with_name("config.json"))
    with safe_open(file, "numpy") as weights:
        graph = _GraphBuilder(weights, config["layer_norm_eps"])
        states = graph.add_embeddings()
        for layer in range(config["num_hidden_layers"]):
            states = graph.add_layer(states, f"encoder.layer.{layer}", config["num_attention_heads"])
    graph.nodes.append(helper.make_node("Identity", [states], ["last_hidden_state"]))
    inputs = [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["texts", "tokens"])]
    outputs = [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "bert", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB_DOMAIN, 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


def _normalize_weight_name(name: str) -> str:
    """Remove the prefix of a pretraining checkpoint, and rename the parameters of one converted from TensorFlow."""
    name = name.removeprefix("bert.")
    return name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")


class _GraphBuilder:
    """Accumulates ONNX nodes and constants. Each `add` method returns the name of its output."""

    def __init__(self, weights: Any, epsilon: float) -> None:
        self._weights = weights
        self._epsilon = epsilon
        self._names = {_normalize_weight_name(name): name for name in weights.keys()}  # noqa: SIM118
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def add_embeddings(self) -> str:
        # This table is most of a multilingual model's size, so it is stored in float16.
        table = self._read_weight("embeddings.word_embeddings.weight").astype(np.float16)
        words = self._add_node("Cast", self._add_node("Gather", table, "input_ids"), to=TensorProto.FLOAT)
        position_table = self._read_weight("embeddings.position_embeddings.weight")
        position_table += self._read_weight("embeddings.token_type_embeddings.weight")[0]
        positions = self._add_node(
            "Slice", position_table, np.array([0]), self._add_node("Shape", "input_ids", start=1)
        )
        return self._add_layer_norm(words, positions, "embeddings")

    def add_layer(self, states: str, name: str, head_count: int) -> str:
        quantized = self._add_quantization(states)
        projections = [
            self._add_dense(quantized, f"{name}.attention.self.{projection}")
            for projection in ("query", "key", "value")
        ]
        attended = self._add_node("MultiHeadAttention", *projections, num_heads=head_count, domain=_CONTRIB_DOMAIN)
        attended = self._add_dense(self._add_quantization(attended), f"{name}.attention.output.dense")
        states = self._add_layer_norm(states, attended, f"{name}.attention.output")
        intermediate = self._add_node(
            "Gelu",
            self._add_dense(self._add_quantization(states), f"{name}.intermediate.dense"),
            domain=_CONTRIB_DOMAIN,
        )
        return self._add_layer_norm(
            states, self._add_dense(self._add_quantization(intermediate), f"{name}.output.dense"), f"{name}.output"
        )

    def _add_quantization(self, states: str) -> tuple[str, str]:
        """Quantize `states` to uint8 with zero point 128. Return the integers and each token's maximum magnitude."""
        max_magnitudes = self._add_node("ReduceMax", self._add_node("Abs", states), axes=[-1])
        scaled = self._add_node("Div", states, max_magnitudes)
        return self._add_node("QuantizeLinear", scaled, np.float32(1 / 127), np.uint8(128)), max_magnitudes

    def _add_dense(self, quantized: tuple[str, str], name: str) -> str:
        integers, max_magnitudes = quantized
        weight = self._read_weight(f"{name}.weight").T
        scales = np.maximum(np.abs(weight).max(axis=0), 1e-12) / _MAX_QUANTIZED_WEIGHT
        operands = integers, np.rint(weight / scales).astype(np.int8), np.float32(1 / 127), scales, np.uint8(128)
        product = self._add_node("MatMulIntegerToFloat", *operands, domain=_CONTRIB_DOMAIN)
        return self._add_node("Add", self._add_node("Mul", product, max_magnitudes), self._read_weight(f"{name}.bias"))

    def _add_layer_norm(self, states: str, residual: str, name: str) -> str:
        gain, bias = (self._read_weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        return self._add_node(
            "LayerNormalization", self._add_node("Add", states, residual), gain, bias, epsilon=self._epsilon
        )

    def _read_weight(self, name: str) -> np.ndarray:
        return np.asarray(self._weights.get_tensor(self._names[name]), np.float32)

    def _add_node(self, operator: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self._add_constant(np.asarray(operand)) for operand in inputs]
        self.nodes.append(helper.make_node(operator, names, [f"node{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def _add_constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name
