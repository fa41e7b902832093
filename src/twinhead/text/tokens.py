"""Text to token ids and back. Control tokens are ids past the base's own, so no text can spell one."""

from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from twinhead.errors import TwinheadError


class Codec:
    def __init__(self, file: Path) -> None:
        try:
            self._tokenizer = Tokenizer.from_file(str(file))
        except Exception as error:  # tokenizers raises no narrower type.
            raise TwinheadError(f"{file} is not a tokenizer ({error}). Copy or download the model again.") from None
        # tokenizer.json does not keep this flag, which makes "<|endoftext|>" plain text.
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=False))

    def save(self, file: Path) -> None:
        file.write_text(self._tokenizer.to_str(), encoding="utf-8")
