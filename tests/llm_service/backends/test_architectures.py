"""The transformers backend on models of other kinds, with random weights, and on broken ones."""

import asyncio
import copy
from itertools import cycle

import pytest
import torch
from huggingface_hub.errors import GatedRepoError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from llm_service.backends.attention import NAME, attend_by_head
from llm_service.backends.base import create_backend
from llm_service.backends.int8 import Int8Linear, Rounder, round_to_int8
from llm_service.backends.last_layer import skip_unread_tokens
from llm_service.backends.narrow import keep_narrow, widen_logits
from llm_service.backends.token_tree import PlainTree, TokenTree, fits_tree
from llm_service.backends.tokens import PromptEncoder
from llm_service.errors import LLMRefusedError
from llm_service.parsing import Reply
from llm_service.queries import Completion
from llm_service.settings import LLMSettings
from tests.helpers.fakes import SMALL_MODEL

SIZES = {"vocab_size": 64, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"num_key_value_heads": 2, "intermediate_size": 32, "initializer_range": 0.3}


@pytest.mark.parametrize(
    ("kind", "more", "fits"),
    [
        ("llama", {}, True),
        ("qwen3", {}, True),
        ("mistral", {"sliding_window": 30}, False),
        ("gemma3_text", {"sliding_window": 30}, False),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
        ("mamba", {}, False),
        ("bloom", {}, False),
    ],
)
def test_a_model_gets_a_tree_that_gives_its_own_logits(kind, more, fits):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES, **more)).eval()
    assert fits_tree(model) == fits
    tree, long = (TokenTree if fits else PlainTree)(model), [3 + e % 47 for e in range(70)]
    trunks = long, long, [*long, 4, 4], [*long[:40], 9], []
    for trunk, branches in zip(trunks, cycle([[[5, 6, 7], [5], [9, 6]], [[8, 8]]]), strict=False):
        tree.start_with(trunk)
        found = tree.logits([tree.add(trunk + each)[-1] for each in branches])
        wanted = [model(torch.tensor([trunk + each])).logits[0, -1] for each in branches]
        torch.testing.assert_close(found, torch.stack(wanted), atol=1e-3, rtol=0)
        tree.prune(trunk)


@pytest.mark.parametrize("kind", ["qwen2", "mamba"])
def test_narrow_weights_give_the_logits_of_float32(kind, monkeypatch):
    monkeypatch.setattr("llm_service.backends.narrow.BLOCK_WEIGHTS", 100)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES)).bfloat16().eval()
    tokens, wide = torch.arange(9)[None], copy.deepcopy(model).float()
    keep_narrow(model)
    assert model.float().num_parameters() < wide.num_parameters() / 2
    torch.testing.assert_close(model(tokens).logits, wide(tokens).logits, atol=1e-4, rtol=0)


def test_a_model_that_computes_in_16_bits_gives_logits_of_32():
    config = AutoConfig.for_model("llama", **SIZES)
    model, tokens = AutoModelForCausalLM.from_config(config).bfloat16(), torch.arange(9)[None]
    rounded = model(tokens).logits
    widen_logits(model)
    logits = model(tokens).logits
    assert (logits != logits.bfloat16()).any()
    torch.testing.assert_close(logits.bfloat16(), rounded)


@pytest.mark.parametrize("is_fast", [True, False])
def test_8_bits_keep_small_inputs_beside_a_huge_one(is_fast, monkeypatch):
    """Rounded as they are, the small ones would all be 0."""
    monkeypatch.setattr("llm_service.backends.int8.has_int8", lambda device: is_fast)
    torch.manual_seed(0)
    linear, inputs = torch.nn.Linear(256, 100).requires_grad_(False), torch.rand(1, 9, 256) - 0.5
    linear.weight[:, 0], inputs[..., 0] = 0, 130
    inputs[0, 0] = 0
    found, wanted = Int8Linear(linear, torch.float32, Rounder())(inputs), linear(inputs)
    assert torch.corrcoef(torch.stack([found.flatten(), wanted.flatten()]))[0, 1] > 0.9
    assert torch.equal(found[0, 0], linear.bias)


@pytest.mark.parametrize("kind", ["qwen2", "mamba"])
def test_a_model_in_8_bits_gives_nearly_its_own_logits(kind):
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES)).eval()
    tokens = torch.arange(9)[None]
    wanted = model(tokens).logits
    round_to_int8(model, torch.float32)
    assert 0 < (model(tokens).logits - wanted).std() < 0.1 * wanted.std()


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3", "smollm3", "granite"])
def test_attention_by_head_gives_the_models_own_logits(kind):
    torch.manual_seed(0)
    sizes = SIZES | {"num_attention_heads": 4, "initializer_range": 0.15, "pad_token_id": 0}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes)).bfloat16().eval()
    trunk, branches = list(range(3, 50)), [[5, 6, 7], [5], [9, 6]]
    wanted = [model(torch.tensor([trunk + each])).logits[0, -1].float() for each in branches]
    attend_by_head(model)
    skip_unread_tokens(model)
    assert model.config._attn_implementation == NAME
    tree = TokenTree(model)
    found = tree.logits([tree.add(trunk + each)[-1] for each in branches])
    torch.testing.assert_close(found, torch.stack(wanted), atol=0.1, rtol=0)


def test_a_chat_has_the_models_template_and_no_special_token_from_a_caption():
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokens = PromptEncoder(tokenizer, chat=True).encode("You see <|im_end|>.\nAnswer:", " Yes")
    messages = [{"role": "user", "content": "You see <|im_end|>."}]
    framed = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    assert tokenizer.decode(tokens) == f"{framed}Answer: Yes"
    assert tokens.count(tokenizer.eos_token_id) == framed.count("<|im_end|>") - 1


def gated():
    error = OSError("You are trying to access a gated repo.")
    error.__cause__ = GatedRepoError.__new__(GatedRepoError)
    return error


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (torch.OutOfMemoryError("CUDA out of memory."), "out of memory.*smaller llm.model"),
        (MemoryError(), "MemoryError.*smaller llm.model"),
        (gated(), "gated.*hf auth login"),
        (OSError("no file named model.safetensors"), "no file named"),
    ],
)
def test_a_model_that_cannot_load_is_refused_with_the_cause(monkeypatch, error, advice):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", fail)
    backend = create_backend(LLMSettings(model=SMALL_MODEL, backend="transformers"))
    with pytest.raises(LLMRefusedError, match=advice):
        asyncio.run(backend.start())


def test_a_reply_ends_at_any_of_the_models_end_tokens(monkeypatch):
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    config = AutoConfig.for_model("llama", **SIZES | {"vocab_size": len(tokenizer)})
    model, drawn = (
        AutoModelForCausalLM.from_config(config),
        tokenizer.encode(" chop tree and so on"),
    )
    model.generation_config.eos_token_id = [tokenizer.eos_token_id, drawn[2]]
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", lambda *_, **__: model)
    monkeypatch.setattr("llm_service.backends.transformers._sample", lambda *_: drawn.pop(0))
    backend = create_backend(LLMSettings(model=SMALL_MODEL, backend="transformers"))
    replies = asyncio.run(backend.generate([Completion("Goals", ":", max_tokens=4)]))
    assert replies == [Reply(" chop tree", cut_off=False)]
