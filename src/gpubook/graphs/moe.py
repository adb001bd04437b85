"""Describes cuDNN's grouped matmul, the one operation of its graphs for a mixture of experts."""

from typing import Any

from torch import Tensor

from gpubook.graphs.calls import Call


def _graph(graph: Any, x: Any, weights: Any, starts: Any) -> list[Any]:
    import cudnn

    mode, sums = cudnn.moe_grouped_matmul_mode.NONE, cudnn.data_type.FLOAT
    return [graph.moe_grouped_matmul(x, weights, starts, mode=mode, compute_data_type=sums)]


def grouped_call(x: Tensor, weights: Tensor, offsets: Tensor) -> Call:
    """The output is (1, rows, N), since cuDNN wants three axes of every tensor."""
    out = x.new_empty(1, len(x), weights.shape[2])
    return Call(_graph, (x[None], weights, offsets[:-1, None, None]), [out], {})
