"""Usage: nearest.py WORD. Prints the line of standard input that a baked-in model finds nearest to WORD."""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def main() -> None:
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json", local_files_only=True))
    with safe_open(hf_hub_download(MODEL, "model.safetensors", local_files_only=True), "np") as weights:
        embeddings = weights.get_tensor("embeddings.word_embeddings.weight")

    def direction(word: str) -> np.ndarray:
        # The tokenizer pads with zeros.
        tokens = np.trim_zeros(np.array(tokenizer.encode(word, add_special_tokens=False).ids))
        vector = embeddings[tokens].mean(axis=0)
        return vector / np.linalg.norm(vector)

    wanted = direction(sys.argv[1])
    print(max(sys.stdin.read().split(), key=lambda word: direction(word) @ wanted))


if __name__ == "__main__":
    main()
