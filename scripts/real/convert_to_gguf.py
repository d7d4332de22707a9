"""Convert a SmolLM2 checkpoint (bf16 safetensors) to GGUF, without PyTorch."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Tensor = NDArray[np.float32]


def read_json(path: Path) -> dict[str, Any]:
    document: dict[str, Any] = json.loads(path.read_bytes())
    return document


def read_tensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    data = memoryview(path.read_bytes())
    body = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(bytes(data[8:body]))
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SystemExit(f"{path}: {name} is {entry['dtype']}; only BF16 is read")
        start, end = entry["data_offsets"]
        # A bf16 value is the upper half of a float32.
        halves = np.frombuffer(data[body + start : body + end], dtype="<u2")
        widened = (halves.astype(np.uint32) << 16).view(np.float32)
        yield name, widened.reshape(entry["shape"])


def interleave_halves(projection: Tensor, heads: int) -> Tensor:
    """llama.cpp rotates neighbouring rows of a head; the checkpoint, its two halves."""
    by_half = projection.reshape(heads, 2, -1, projection.shape[1])
    return by_half.swapaxes(1, 2).reshape(projection.shape)


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name("SmolLM2")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    settings = read_json(folder / "tokenizer_config.json")
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=lambda token: ids[token])
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = [
        gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL
        for token in tokens
    ]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(ids[settings["bos_token"]])
    writer.add_eos_token_id(ids[settings["eos_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in read_tensors(folder / "model.safetensors"):
        if name.endswith("q_proj.weight"):
            tensor = interleave_halves(tensor, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            tensor = interleave_halves(tensor, config["num_key_value_heads"])
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if gguf_name is None:
            raise SystemExit(f"{name} is not a tensor of the llama architecture")
        # llama.cpp wants the norms, which are the vectors, in float32.
        kind = np.float32 if tensor.ndim == 1 else np.float16
        writer.add_tensor(gguf_name, tensor.astype(kind))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="the model's folder")
    parser.add_argument("output", type=Path, help="the GGUF file to write")
    arguments = parser.parse_args()

    config = read_json(arguments.checkpoint / "config.json")
    writer = gguf.GGUFWriter(arguments.output, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, arguments.checkpoint)
    add_weights(writer, arguments.checkpoint, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
