"""Write a folder that stock vLLM serves. Its adapters may not add tokens, so the model is merged."""

import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any

from kgc.errors import InputError

MARKER = "kgc-serve.txt"


def export_merged(network: Any, tokenizer: Any, code_token_names: list[str], name: str, folder: Path) -> str:
    """Returns the command that serves the folder. Only an earlier export is ever replaced."""
    if folder.exists() and not (folder.is_dir() and ((folder / MARKER).exists() or not any(folder.iterdir()))):
        raise InputError(f"{folder} exists and is not an exported model; it is left alone, so choose another")
    command = shlex.join(
        [
            *("vllm", "serve", str(folder), "--served-model-name", name, "--host", "127.0.0.1", "--port", "8001"),
            *("--dtype", str(network.dtype).removeprefix("torch."), "--max-model-len", "2048"),
            *("--hf-overrides", '{"head_dtype":"float32"}'),
        ]
    )
    tokenizer.add_tokens(code_token_names)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.resolve().parent, prefix=".kgc-export-") as staging:
            network.save_pretrained(staging)
            tokenizer.save_pretrained(staging)
            (folder / MARKER).write_text(command + "\n", encoding="utf-8")
            for stale in folder.glob("model*.safetensors*"):
                stale.unlink()
            for file in Path(staging).iterdir():
                shutil.move(file, folder / file.name)
    except OSError as error:
        raise InputError(f"{folder} could not be written: {error}") from error
    return command
