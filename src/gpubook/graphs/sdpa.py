"""Describes cuDNN's 16-bit SDPA graphs: the forward pass, the backward pass and paged decoding."""

from typing import Any

import torch
from torch import Tensor

from gpubook.graphs._tensors import aligned, constant, packed
from gpubook.graphs.calls import Call

_KEY_TILE = 128


def _forward_graph(
    graph: Any, q: Any, k: Any, v: Any, *others: Any,
    names: tuple[str, ...], causal: bool, window: int | None, scale: float, stats: bool,
) -> list[Any]:  # fmt: skip
    named = dict(zip(names, others, strict=True))
    if "cap" in named:
        from gpubook.graphs._softcap import CappedScores

        options = CappedScores(named).forward_options()
    else:
        options = _mask(q, k, causal, window)
    if "sinks" in named:
        options["sink_token"] = named["sinks"]
    out, log_sum_exp = graph.sdpa(q=q, k=k, v=v, attn_scale=scale, generate_stats=stats, **options)
    return [out, log_sum_exp] if stats else [out]


def _backward_graph(
    graph: Any,
    *tensors: Any,
    names: tuple[str, ...],
    causal: bool,
    window: int | None,
    scale: float,
) -> list[Any]:
    q, k, v, out, grad, stats, *others = tensors
    named, d_sinks = dict(zip(names, others, strict=True)), []
    options: dict[str, Any]
    if "cap" in named:
        from gpubook.graphs._softcap import CappedScores

        capped = CappedScores(named)
        options = {"score_mod": capped.forward, "score_mod_bprop": capped.backward}
    else:
        options = _mask(q, k, causal, window)
    if "q_lengths" in named:
        options |= {"seq_len_q": named["q_lengths"], "seq_len_kv": named["k_lengths"]}
        options["use_padding_mask"] = True
    if (sinks := named.get("sinks")) is not None:
        d_sinks = [graph.tensor(dim=sinks.get_dim(), stride=sinks.get_stride())]
        options |= {"sink_token": sinks, "dSink_token": d_sinks[0]}
    gradients = graph.sdpa_backward(
        q=q, k=k, v=v, o=out, dO=grad, stats=stats, attn_scale=scale, **options
    )
    return [*gradients, *d_sinks]


def _mask(q: Any, k: Any, causal: bool, window: int | None) -> dict[str, Any]:
    """A causal mask is a band that ends at the diagonal. The corner says which diagonal."""
    import cudnn

    if not causal:
        return {}
    corners = cudnn.diagonal_alignment
    # In a square both corners give one diagonal, and more of cuDNN's engines know the first.
    corner = corners.TOP_LEFT if q.get_dim()[2] == k.get_dim()[2] else corners.BOTTOM_RIGHT
    band = {"diagonal_alignment": corner, "diagonal_band_right_bound": 0}
    return band if window is None else band | {"diagonal_band_left_bound": window}


def _variant_inputs(
    q: Tensor, k: Tensor, causal: bool,
    window: int | None, sinks: Tensor | None, softcap: float | None,
) -> dict[str, Tensor]:  # fmt: skip
    named = {}
    if softcap is not None:
        from gpubook.graphs._softcap import cap_inputs

        named = cap_inputs(softcap, q.shape[2], k.shape[2], causal, window)
    return named if sinks is None else named | {"sinks": packed(sinks).view(1, -1, 1, 1)}


def forward_call(
    q: Tensor, k: Tensor, v: Tensor, causal: bool, scale: float, stats: bool,
    window: int | None = None, sinks: Tensor | None = None, softcap: float | None = None,
) -> Call:  # fmt: skip
    """The outputs are the result and, with `stats`, each row's log-sum-exp for the backward.

    `sinks` is float32.
    """
    outputs = [q.new_empty((*q.shape[:3], v.shape[3]))]
    if stats:
        outputs.append(q.new_empty((*q.shape[:3], 1), dtype=torch.float32))
    named = _variant_inputs(q, k, causal, window, sinks, softcap)
    options = {"names": tuple(named), "causal": causal, "window": window, "scale": scale}
    return Call(_forward_graph, (q, k, v, *named.values()), outputs, options | {"stats": stats})


def backward_call(
    saved: tuple[Tensor, ...], grad: Tensor, causal: bool, scale: float,
    window: int | None = None, sinks: Tensor | None = None, softcap: float | None = None,
) -> Call:  # fmt: skip
    """`saved` is q, k, v and the forward call's outputs. The outputs are dq, dk, dv and d_sinks."""
    q, k, v, out, stats = saved
    named = _variant_inputs(q, k, causal, window, sinks, softcap)
    if k.shape[2] % _KEY_TILE and softcap is None:
        # The keys that fill up the last tile score 0. If the real scores are far below that, their
        # weights overflow and spoil dq. Told the lengths, cuDNN masks them.
        for name, x in {"q_lengths": q, "k_lengths": k}.items():
            named[name] = constant(x.shape[2], len(q), torch.int32, q.device)
    outputs = [x.new_empty(x.shape) for x in (q, k, v)]
    if sinks is not None:
        outputs.append(torch.zeros_like(named["sinks"]))
    inputs = [q, k, v, out, packed(grad), stats, *named.values()]
    options = {"names": tuple(named), "causal": causal, "window": window, "scale": scale}
    return Call(_backward_graph, inputs, outputs, options)


def _decode_graph(
    graph: Any, q: Any, k: Any, v: Any, k_table: Any, v_table: Any, *lengths: Any,
    scale: float, window: int | None,
) -> list[Any]:  # fmt: skip
    import cudnn

    band = {
        "diagonal_alignment": cudnn.diagonal_alignment.BOTTOM_RIGHT,  # it follows the lengths
        "diagonal_band_left_bound": window,
        "diagonal_band_right_bound": 0,
    }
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
        **(band if window else {}),
    )
    return [out]


def decode_call(
    q: Tensor, k_pages: Tensor, v_pages: Tensor, page_table: Tensor, seq_lens: Tensor, scale: float,
    window: int | None = None,
) -> Call:  # fmt: skip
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
    out = q.new_empty((batch, heads, 1, dim))
    return Call(_decode_graph, inputs, [out], {"scale": scale, "window": window})
