"""Plausible wrong answers to the lab "Your kernel in a real model" each get the right hint."""

import json

import pytest
import torch

FAKE = "q.new_empty(q.shape)"
ROW = "attention_mask[text, 0, -1]"
DEFINITIONS = ("checked_mask", "refuse_unknown", "full_adapter")
SIZES = {
    "vocab_size": 100, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2,
    "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 32,
    "initializer_range": 0.1, "sliding_window": 5,
}  # fmt: skip

WRONG = [
    ("operator", {"causal=True, ": ""}, "should be causal"),
    ("operator", {", scale=scale": ""}, "`scale` reach"),
    ("operator", {FAKE: "torch.empty_like(q)"}, "promises the strides"),
    ("operator", {FAKE: "q.new_empty(v.shape)"}, "promises the shape"),
    ("operator", {FAKE: "torch.empty(q.shape)"}, "promises the dtype"),
    ("operator", {FAKE: "torch.empty(q.shape, dtype=q.dtype)"}, "device"),
    ("replay", {"buffer.copy_(new)": "buffer = new"}, "never saw"),
    ("replay", {"buffer.copy_(new)": "new.copy_(buffer)"}, "never saw"),
    ("replay", {"graph.replay()": "pass"}, "then replay"),
    ("replay", {"result.clone()": "result"}, "second call changed it"),
    ("replay", {"result.clone()": "result.detach()"}, "second call changed it"),
    ("adapter", {", None\n": "\n"}, "expects a pair"),
    ("adapter", {".transpose(1, 2)": ""}, "tokens before heads"),
    ("adapter", {".to(query.dtype)": ""}, "query's type"),
    ("adapter", {"v, scaling)": "v, 64**-0.5)"}, "`scaling` reach"),
    ("adapter", {ROW: "attention_mask[0, 0, -1]"}, "its own row"),
    ("adapter", {ROW: "attention_mask[text, 0, 0]"}, "a prompt"),
    ("adapter", {ROW: f"{ROW}.cumsum(0) > 0"}, "not all on the left"),
    ("challenge", {"-1e30": '-float("inf")'}, "NaN"),
    (
        "challenge",
        {"tl.where(live[None, :], tl.dot": "tl.where(slot < slots, tl.dot"},
        "dead slots",
    ),
    ("challenge", {"triton.cdiv(slots, 64), 64": "real.sum().item() + 1"}, "PyTorch's `sum`"),
]


@pytest.mark.parametrize(("exercise", "edits", "hint"), WRONG)
def test_a_wrong_answer_gets_its_hint(hint_for, exercise, edits, hint):
    assert hint in hint_for(f"integration/{exercise}", edits)


def test_another_way_to_fill_the_buffer_passes(verdict_on):
    edits = {"buffer.copy_(new)": "buffer[:] = new"}
    assert verdict_on("integration/replay", edits).state == "passed"


@pytest.fixture(scope="module")
def lab(pytestconfig):
    """The names that the lab's cells define for its last adapter, which they register as "ours"."""
    from gpubook.kernels import attention

    transformers = pytest.importorskip("transformers")
    page = pytestconfig.rootpath / "notebooks/part4/07_production_integration.ipynb"
    names = {"torch": torch, "transformers": transformers, "attention": attention}
    for cell in json.loads(page.read_text(encoding="utf-8"))["cells"]:
        source = "".join(cell["source"])
        if any(f"def {name}(" in source for name in DEFINITIONS):
            exec(source, names)
    return names


@pytest.mark.needs("triton")
@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("Gemma2", {"attn_logit_softcapping": 0.2}),
        ("GptOss", {"num_local_experts": 2, "num_experts_per_tok": 2}),
    ],
)
def test_the_adapter_gives_a_checkpoints_logits(lab, device, tmp_path, family, options):
    """With padding, and the cache that `generate` uses, which drops what leaves the window."""
    transformers = lab["transformers"]
    config = getattr(transformers, f"{family}Config")(**SIZES, **options)
    torch.manual_seed(0)
    made = transformers.AutoModelForCausalLM.from_config(config)
    for name, weight in made.named_parameters():
        if name.endswith("sinks"):
            weight.data.normal_()
    made.save_pretrained(tmp_path)
    ours, eager = (
        transformers.AutoModelForCausalLM.from_pretrained(
            tmp_path, attn_implementation=name, experts_implementation="eager"
        ).to(device)
        for name in ("ours", "eager")
    )
    tokens = torch.randint(100, (2, 12), device=device)
    real = torch.arange(12, device=device) >= torch.tensor([[0], [3]], device=device)
    cache = transformers.DynamicCache(config=config)
    with torch.no_grad():
        steps = [
            ours(tokens[:, start:end], attention_mask=real[:, :end], past_key_values=cache).logits
            for start, end in [(0, 8), (8, 11), (11, 12)]
        ]
        expected = eager(tokens, attention_mask=real).logits
        # float16 attention moves a logit by up to 0.006, and losing the cap or the sinks by 0.5.
        assert (torch.cat(steps, 1) - expected)[real].abs().max() < 0.02
        with pytest.raises(ValueError, match="padding on the left"):
            ours(tokens, attention_mask=real.flip(1))
