"""Usage: nearest.py WORD. Prints the line of standard input that a baked-in model finds nearest to WORD."""

import json
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def main() -> None:
    tokenizer = Path(hf_hub_download(MODEL, "tokenizer.json", local_files_only=True))
    vocabulary = json.loads(tokenizer.read_bytes())["model"]["vocab"]
    with safe_open(hf_hub_download(MODEL, "model.safetensors", local_files_only=True), "np") as weights:
        embeddings = weights.get_tensor("embeddings.word_embeddings.weight")

    def direction(word: str) -> np.ndarray:
        vector = embeddings[vocabulary.get(word.lower(), vocabulary["[UNK]"])]
        return vector / np.linalg.norm(vector)

    wanted = direction(sys.argv[1])
    print(max(sys.stdin.read().split(), key=lambda word: direction(word) @ wanted))


if __name__ == "__main__":
    main()
