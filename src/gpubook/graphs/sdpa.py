"""Describes cuDNN's 16-bit SDPA graphs: the forward pass, the backward pass and paged decoding."""

from typing import Any

import torch
from torch import Tensor

from gpubook.graphs._tensors import aligned, constant, packed
from gpubook.graphs.calls import Call

_KEY_TILE = 128


def _forward_graph(
    graph: Any, q: Any, k: Any, v: Any, *, causal: bool, scale: float, stats: bool
) -> list[Any]:
    out, log_sum_exp = graph.sdpa(
        q=q, k=k, v=v, attn_scale=scale, generate_stats=stats, **_mask(q, k, causal)
    )
    return [out, log_sum_exp] if stats else [out]


def _backward_graph(graph: Any, *tensors: Any, causal: bool, scale: float) -> list[Any]:
    q, k, v, out, grad, stats, *lengths = tensors
    options = _mask(q, k, causal)
    if lengths:
        options |= {"use_padding_mask": True, "seq_len_q": lengths[0], "seq_len_kv": lengths[1]}
    return graph.sdpa_backward(
        q=q, k=k, v=v, o=out, dO=grad, stats=stats, attn_scale=scale, **options
    )


def _mask(q: Any, k: Any, causal: bool) -> dict[str, Any]:
    """A causal mask is a band that ends at the diagonal. The corner says which diagonal."""
    import cudnn

    if not causal:
        return {}
    corners = cudnn.diagonal_alignment
    # In a square both corners give one diagonal, and more of cuDNN's engines know the first.
    corner = corners.TOP_LEFT if q.get_dim()[2] == k.get_dim()[2] else corners.BOTTOM_RIGHT
    return {"diagonal_alignment": corner, "diagonal_band_right_bound": 0}


def forward_call(q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float, stats: bool) -> Call:
    """The outputs are the result and, with `stats`, each row's log-sum-exp for the backward."""
    outputs = [q.new_empty(q.shape)]
    if stats:
        outputs.append(q.new_empty((*q.shape[:3], 1), dtype=torch.float32))
    options = {"causal": causal, "scale": scale, "stats": stats}
    return Call(_forward_graph, (q, k, v), outputs, options)


def backward_call(saved: tuple[Tensor, ...], grad: Tensor, causal: bool, scale: float) -> Call:
    """`saved` is the forward call's inputs and outputs. The outputs are dq, dk and dv."""
    q, k, v, out, stats = saved
    inputs = [q, k, v, out, packed(grad), stats]
    if k.shape[2] % _KEY_TILE:
        # The keys that fill up the last tile score 0. If the real scores are far below that, their
        # weights overflow and spoil dq. Told the lengths, cuDNN masks them.
        inputs += [constant(x.shape[2], len(q), torch.int32, q.device) for x in (q, k)]
    outputs = [x.new_empty(x.shape) for x in (q, k, v)]
    return Call(_backward_graph, inputs, outputs, {"causal": causal, "scale": scale})


def _decode_graph(
    graph: Any, q: Any, k: Any, v: Any, k_table: Any, v_table: Any, *lengths: Any, scale: float
) -> list[Any]:
    query_counts, key_counts = lengths
    out, _ = graph.sdpa(
        q=q,
        k=k,
        v=v,
        attn_scale=scale,
        generate_stats=False,
        use_padding_mask=True,  # hides the keys past each sequence's length
        seq_len_q=query_counts,
        seq_len_kv=key_counts,
        paged_attention_k_table=k_table,
        paged_attention_v_table=v_table,
        paged_attention_max_seq_len_kv=k_table.get_dim()[2] * k.get_dim()[2],
    )
    return [out]


def decode_call(
    q: Tensor, k_pages: Tensor, v_pages: Tensor, page_table: Tensor, seq_lens: Tensor, scale: float
) -> Call:
    """Give every tensor the four axes that cuDNN wants. The output is (batch, heads, 1, dim)."""
    batch, heads, dim = q.shape
    table = packed(page_table).view(batch, 1, -1, 1)
    inputs = (
        aligned(q).unsqueeze(2),
        aligned(k_pages),
        aligned(v_pages),
        table,
        table,
        constant(1, batch, torch.int32, q.device),
        packed(seq_lens).view(batch, 1, 1, 1),
    )
    return Call(_decode_graph, inputs, [q.new_empty((batch, heads, 1, dim))], {"scale": scale})
