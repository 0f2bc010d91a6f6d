"""Rewrites a Llama-like model from the Hugging Face hub as a GGUF file, for llama.cpp and Ollama.

python -m tests.helpers.gguf_files MODEL FILE [float16]
"""

import json
import sys
from pathlib import Path

import gguf
import torch
from safetensors import safe_open
from transformers import AutoConfig, AutoTokenizer

from llm_service.identity import model_folder, pin_model
from llm_service.settings import LLMSettings

# By model type: its architecture, and llama.cpp's name for how it splits text into words.
KINDS = {
    "llama": (gguf.MODEL_ARCH.LLAMA, "smollm"),
    "smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
}


def write_gguf(model, path, halved=False):
    """In float32 by default: a llama.cpp built for any x86 CPU is very slow in float16."""
    folder = Path(model_folder(pin_model(LLMSettings(model=model))))
    config = AutoConfig.from_pretrained(folder)
    architecture, splitter = KINDS[config.model_type]
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16 if halved else gguf.LlamaFileType.ALL_F32)
    _describe(writer, config)
    writer.add_tokenizer_pre(splitter)
    _add_tokens(writer, folder)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    for file in sorted(folder.glob("model*.safetensors")):
        with safe_open(file, "pt") as weights:
            for name in weights.keys():  # noqa: SIM118 (it is no dict)
                tensor = weights.get_tensor(name)
                if count := heads.get(name.split(".")[-2]):
                    # Transformers rotates the two halves of a head, and llama.cpp its neighbours.
                    tensor = tensor.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
                tensor = tensor.to(torch.float16 if halved and tensor.ndim > 1 else torch.float32)
                writer.add_tensor(names.get_name(name, [".weight"]), tensor.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _describe(writer, config):
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(float(config.rope_parameters["rope_theta"]))
    writer.add_rope_dimension_count(config.hidden_size // config.num_attention_heads)
    writer.add_vocab_size(config.vocab_size)


def _add_tokens(writer, folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    kinds = {
        number: gguf.TokenType.CONTROL if token.special else gguf.TokenType.USER_DEFINED
        for number, token in tokenizer.added_tokens_decoder.items()
    }
    numbers = range(len(tokenizer))
    merges = json.loads((folder / "tokenizer.json").read_text())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(numbers)))
    writer.add_token_types([kinds.get(each, gguf.TokenType.NORMAL) for each in numbers])
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


if __name__ == "__main__":
    write_gguf(*sys.argv[1:])
