"""The gated delta rule in chunks agrees with the loop over tokens, wherever it is cut."""

import inspect

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import normalize

from gpubook import check, kernels
from gpubook.kernels import reference
from gpubook.kernels._gated_delta.plain_rows import has_plain_rows, with_plain_rows
from gpubook.kernels.card import CARDS, card_of, pretend


def inputs(device, length, dtype=torch.float16, *, batch=1, heads=(1, 1), dims=(32, 32)):
    torch.manual_seed(0)
    q, k = normalize(torch.randn(2, batch, heads[0], length, dims[0]), dim=-1).to(device, dtype)
    v = torch.randn(batch, heads[1], length, dims[1]).to(device, dtype)
    g, beta = torch.rand(2, batch, heads[1], length).to(device)
    return {"q": q, "k": k, "v": v, "g": -0.05 * g, "beta": beta}


def check_against_the_loop(given, **options):
    results = kernels.gated_delta_rule(**given)
    assert [x.dtype for x in results] == [given["v"].dtype, torch.float32]
    check(results, reference.gated_delta_rule(**given), dtype=given["v"].dtype, **options)


@pytest.mark.parametrize("length", [1, 2, 17, 64, 150])
def test_any_length_matches_the_loop(device, dtype, length):
    check_against_the_loop(inputs(device, length, dtype), scale=0.02)


@pytest.mark.parametrize("dims", [(1, 1), (24, 80), (128, 128), (256, 16)])
@pytest.mark.parametrize("length", [1, 33])
def test_keys_and_values_have_any_dims_and_heads_share_keys(device, dims, length):
    given = inputs(device, length, heads=(2, 4), dims=dims)
    state = torch.randn(1, 4, *dims, device=device)
    check_against_the_loop(given | {"initial_state": state, "scale": -0.7}, scale=0.1)


@pytest.mark.parametrize("length", [1, 19])
@settings(max_examples=4)
@given(data=st.data())
def test_any_strides_will_do(device, laid_out, length, data):
    values = inputs("cpu", length, batch=2, heads=(1, 2), dims=(12, 20))
    values |= {"initial_state": torch.randn(2, 2, 12, 20).half(), "beta": values["beta"].half()}
    values["k"] = (
        torch.randn(2, 1, length, 12).sign() / 12**0.5
    ).half()  # length 1 however repeated
    check_against_the_loop({name: laid_out(data.draw, x) for name, x in values.items()}, scale=0.5)


@pytest.mark.parametrize("cut", [0, 1, 64, 100, 139, 140])
def test_two_calls_joined_by_the_state_are_one_call(device, cut):
    given = inputs(device, 140)
    whole = kernels.gated_delta_rule(**given)
    head, state = kernels.gated_delta_rule(*(x[:, :, :cut] for x in given.values()))
    before, rest = state.clone(), (x[:, :, cut:] for x in given.values())
    tail, last = kernels.gated_delta_rule(*rest, initial_state=state)
    joined = torch.cat([head, tail], 2), last
    assert torch.equal(state, before)
    check(joined, whole, dtype=torch.float16, scale=0.02)
    if cut in (0, 64, 140):  # the chunks are then the same
        assert all(map(torch.equal, joined, whole))


@pytest.mark.parametrize("strong", [-30.0, -1e4, -3e38, -torch.inf])
def test_gentle_decays_survive_beside_strong_ones(device, dtype, strong):
    given = inputs(device, 100, dtype)
    given["g"][..., 1:40] = given["g"][..., 70] = strong
    check_against_the_loop(given, scale=0.02)


@pytest.mark.parametrize(("noise", "beta"), [(0, 1), (0.2, 0.97), (0.3, 1.9)])
def test_repeated_keys_lose_no_accuracy(device, dtype, noise, beta):
    given = inputs(device, 130, dtype)
    given["k"] = normalize(given["k"][:, :, :1].float() + noise * given["k"], dim=-1).to(dtype)
    given |= {"q": given["k"], "g": given["g"] / 100, "beta": torch.full_like(given["g"], beta)}
    check_against_the_loop(given, scale=0.1)


def test_long_keys_with_small_betas_are_as_good_as_unit_keys(device):
    given = inputs(device, 70)
    check_against_the_loop(given | {"k": 16 * given["k"], "beta": given["beta"] / 256})


@pytest.mark.slow
def test_it_is_the_recurrence_of_transformers(device):
    qwen = pytest.importorskip("transformers.models.qwen3_next.modeling_qwen3_next")
    given = inputs(device, 70, torch.float32, batch=2, heads=(2, 2), dims=(16, 24))
    state = torch.randn(2, 2, 16, 24, device=device)
    out, last = inspect.unwrap(qwen.torch_recurrent_gated_delta_rule)(
        *(x.transpose(1, 2) for x in given.values()), initial_state=state, output_final_state=True
    )
    for ours in (kernels, reference):
        check(ours.gated_delta_rule(**given, initial_state=state), (out.transpose(1, 2), last))


@pytest.mark.parametrize("empty", [{"batch": 0}, {"heads": (0, 0)}, {"dims": (8, 0)}])
def test_empty_inputs_give_empty_results(device, empty):
    given = inputs(device, 5, **empty)
    out, state = kernels.gated_delta_rule(**given)
    assert out.shape == given["v"].shape and state.numel() == 0


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("q", lambda x: x[0], r"shape \(batch, heads, length, dim\)"),
        ("k", lambda x: x[..., 1:], "that of q"),
        ("k", lambda x: x.float(), "same dtype"),
        ("v", lambda x: x[:, :, 1:], "q's batch and length"),
        ("v", lambda x: x[:, :1], "1 heads, which is not a multiple of q's 2"),
        ("g", lambda x: x.mT, r"\(1, 2, 5\).*Heads come before length"),
        ("beta", lambda x: 0.5, "must be a torch.Tensor"),
        ("initial_state", lambda x: x.mT, r"\(1, 2, 8, 4\), a row for each dim of a key"),
        ("initial_state", lambda x: x.double(), "not torch.float64"),
        ("scale", lambda x: torch.nan, "None or a number"),
        *[
            (name, lambda x: x.clone().requires_grad_(), "requires grad.*no backward.*no_grad")
            for name in ("q", "k", "v", "g", "beta", "initial_state")
        ],
    ],
)
def test_each_limit_is_named(device, name, spoil, message):
    good = inputs(device, 5, heads=(2, 2), dims=(8, 4))
    good |= {"initial_state": torch.zeros(1, 2, 8, 4, device=device), "scale": 1}
    with pytest.raises(ValueError, match=f"^{name} .*{message}"):
        kernels.gated_delta_rule(**good | {name: spoil(good[name])})


def test_keys_too_long_for_the_chip_are_refused(device):
    with pytest.raises(ValueError, match="from 1 to 256"):
        kernels.gated_delta_rule(**inputs(device, 1, dims=(257, 1)))


def test_autocast_narrows_q_k_and_v_but_not_the_gates(device):
    wide, narrow = inputs(device, 20, torch.float32), inputs(device, 20)
    with torch.autocast(device, torch.float16):
        results = kernels.gated_delta_rule(**wide)
    assert all(map(torch.equal, results, kernels.gated_delta_rule(**narrow)))


@pytest.mark.slow
def test_a_call_compiles_whole(device):
    given = inputs(device, 20)
    compiled = torch.compile(kernels.gated_delta_rule, fullgraph=True, backend="aot_eager")
    assert all(map(torch.equal, compiled(**given), kernels.gated_delta_rule(**given)))


@pytest.mark.needs("gpu", "triton")
def test_a_cuda_graph_replays_on_new_values(device):
    given = inputs(device, 150)
    kernels.gated_delta_rule(**given)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = kernels.gated_delta_rule(**given)
    given["v"].normal_()
    graph.replay()
    assert all(map(torch.equal, results, kernels.gated_delta_rule(**given)))


@pytest.mark.slow
@pytest.mark.needs("gpu", "triton", "sm80")
@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("key_dim", [16, 32, 64, 96, 128, 256])
@pytest.mark.parametrize(("heads", "value_dim"), [(2, 16), (2, 128), (80, 128)])
def test_every_tile_is_right_on_the_gpu(device, half, key_dim, heads, value_dim):
    """Triton 3.6's assembler gets some chains of products wrong on Hopper, so each one is run."""
    for length in (30, 200):
        given = inputs(device, length, half, heads=(heads, heads), dims=(key_dim, value_dim))
        check_against_the_loop(given, scale=0.02)
        state = torch.randn(1, heads, key_dim, value_dim, device=device)
        check_against_the_loop(given | {"initial_state": state}, scale=0.02)


@pytest.mark.slow
@pytest.mark.needs("gpu", "triton", "sm80")
@settings(max_examples=10)
@given(data=st.data())
def test_the_largest_tiles_are_right_for_any_strides(device, laid_out, data):
    heads = data.draw(st.sampled_from([(1, 1), (16, 32), (48, 48)]))
    values = inputs("cpu", 130, torch.bfloat16, heads=heads, dims=(128, 128))
    values["k"] = (values["k"].sign() / 128**0.5).bfloat16()
    check_against_the_loop({name: laid_out(data.draw, x) for name, x in values.items()}, scale=0.1)


@pytest.mark.needs("gpu", "triton", "sm80")
@pytest.mark.parametrize("dims", [(128, 128), (100, 72)])
def test_a_mixture_of_layouts_is_right_at_the_largest_tiles(device, dims):
    """Code compiled for such strides has read out of bounds on Hopper."""
    given = inputs(device, 130, torch.bfloat16, heads=(16, 32), dims=dims)
    given["q"] = given["q"][..., :1].expand_as(given["q"])
    given["k"] = given["k"].permute(2, 1, 3, 0).contiguous().permute(3, 1, 0, 2)
    given["v"] = given["v"].mT.contiguous().mT
    state = torch.randn(1, 32, *dims[::-1], device=device).bfloat16().mT
    check_against_the_loop(given | {"initial_state": state}, scale=0.1)


def test_only_awkward_layouts_are_copied(device):
    projected = torch.randn(2, 20, 3, 4, 32, device=device).half()
    for x in projected.permute(2, 0, 3, 1, 4):  # q, k and v, as a model's projection leaves them
        assert with_plain_rows(x, 20, x.dtype) is x
        for awkward in (x.mT, x[..., 1:17], x[..., :24], x[..., ::2]):
            copy = with_plain_rows(awkward, awkward.shape[2], x.dtype)
            assert has_plain_rows(copy) and not has_plain_rows(awkward)
            assert torch.equal(copy[..., : awkward.shape[3]], awkward)
            assert not copy[..., awkward.shape[3] :].any()


@pytest.mark.needs("gpu", "triton", "sm80")
@pytest.mark.parametrize("size", [1e-12, 1e12])
def test_bfloat16_keeps_its_range(device, size):
    given = inputs(device, 150, torch.bfloat16)
    check_against_the_loop(given | {"q": given["q"] * size, "v": given["v"] / size})


@pytest.mark.needs("gpu", "triton")
@pytest.mark.parametrize("card", ["sm_75", "sm_89"])
def test_a_smaller_cards_tiles_are_right(device, card):
    given = inputs(device, 150, dims=(128, 128))
    if CARDS[card].capability > card_of(given["q"]).capability:
        pytest.skip("this GPU is older than that card")
    with pretend(CARDS[card]):
        check_against_the_loop(given)


@pytest.mark.slow
@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize(
    ("batch", "length", "dim", "dtype"),
    [
        (1, 4096, 128, "float16"),
        (64, 4096, 256, "float16"),
        (4096, 1, 128, "float16"),
        (1, 4096, 256, "float32"),
    ],
)
def test_it_fits_every_card(compile_for, card, batch, length, dim, dtype):
    code = f"x = empty({batch}, 32, {length}, {dim}, dtype=torch.{dtype})\n"
    code += f"g = empty({batch}, 32, {length}, dtype=torch.float32)\n"
    for launch in compile_for(card, code + "kernels.gated_delta_rule(x, x, x, g, g)"):
        assert ("mma" in launch.ptx) == (card != "sm_75" and dtype == "float16" and length > 1)
        assert launch.registers > 8  # a kernel that overfills tensor memory compiles to a trap
