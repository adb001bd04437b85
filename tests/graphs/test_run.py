"""Graphs run on the caller's stream, and a captured call survives whatever is called later."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from gpubook import check, graphs
from gpubook.graphs import calls
from gpubook.kernels import reference

pytestmark = pytest.mark.needs("cudnn", "sm80")


def test_a_call_inside_another_stream_runs_on_that_stream(randn):
    q, k, v = randn(3, 1, 2, 128, 128)
    late = torch.zeros_like(v)
    graphs.attention(q, k, late)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)  # on any other stream, attention would read the zeros
        late.copy_(v)
        out = graphs.attention(q, k, late)
    torch.cuda.synchronize()
    check(out, reference.attention(q, k, v))


def test_a_replay_is_right_after_a_larger_workspace_and_an_overflowing_cache(randn, monkeypatch):
    def dv(q, k, v):  # the backward pass has a workspace that grows with the length
        v = v.detach().requires_grad_()
        return torch.autograd.grad(graphs.attention(q, k, v), v, q)[0]

    inputs = randn(3, 1, 2, 128, 64)
    dv(*inputs)
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        replayed = dv(*inputs)

    monkeypatch.setattr(calls.cache, "capacity", 1)
    dv(*randn(3, 1, 2, 4096, 64))
    gc.collect()
    torch.cuda.empty_cache()
    bystanders = [torch.ones(2**size, device="cuda") for size in range(8, 22)]
    inputs.copy_(randn(*inputs.shape))
    captured.replay()

    q, k, v = inputs
    v = v.double().requires_grad_()
    check(replayed, torch.autograd.grad(reference.attention(q, k, v), v, q.double())[0])
    assert all(bool((x == 1).all()) for x in bystanders)


def test_threads_on_their_own_streams_get_their_own_results(randn):
    problems = randn(4, 3, 1, 2, 128, 128)
    torch.cuda.synchronize()

    def work(problem):
        with torch.cuda.stream(torch.cuda.Stream()):
            return [graphs.attention(*problem) for _ in range(20)][-1].cpu()

    with ThreadPoolExecutor(4) as pool:
        for problem, out in zip(problems, pool.map(work, problems), strict=True):
            check(out, reference.attention(*problem).cpu())


def test_a_graph_with_no_plan_is_a_value_error_that_quotes_cudnn(randn):
    def describe(graph, q, k, v):
        return graph.sdpa(q=q, k=k, v=v, generate_stats=False)[:1]

    q = randn(1, 2, 8, 20)
    with pytest.raises(ValueError, match=r"(?s)no plan.*\(1, 2, 8, 20\).*multiple of 8.{,600}$"):
        calls.run(calls.Call(describe, (q, q, q), [torch.empty_like(q)], {}))
