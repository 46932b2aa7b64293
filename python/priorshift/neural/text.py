"""A Hugging Face encoder as an extractor: a document's features are its first token's state."""

import json
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from priorshift._optional import require
from priorshift._progress import progress
from priorshift._slicing import slices
from priorshift._typing import Rows
from priorshift.inputs.texts import EncoderData, distinct_texts
from priorshift.neural.poolings import as_array

_DOCUMENTS_PER_PASS = 32
_rebuilt: WeakKeyDictionary[EncoderData, "TextEncoder"] = WeakKeyDictionary()


class TextEncoder(nn.Module):
    """Encodes documents a few at a time, with those of like length together.

    A whole bag must pass forward before anything passes back. So with ``checkpointing``, only the
    features are kept, and the backward pass encodes each group of documents again.
    """

    def __init__(self, model: Any, tokenizer: Any, checkpointing: bool = True) -> None:
        super().__init__()
        self.model, self.tokenizer, self.checkpointing = model, tokenizer, checkpointing
        self.width: int = model.config.hidden_size

    @staticmethod
    def pretrained(name: str, max_tokens: int) -> "TextEncoder":
        transformers = require("transformers", "text")
        model = transformers.AutoModel.from_pretrained(name).float()
        loaded = transformers.AutoTokenizer.from_pretrained(name)
        positions = getattr(model.config, "max_position_embeddings", max_tokens)
        tokenizer = loaded.backend_tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(min(max_tokens, loaded.model_max_length, positions))
        return TextEncoder(model, tokenizer).eval()

    @staticmethod
    def rebuild(data: EncoderData) -> "TextEncoder":
        transformers, tokenizers = require("transformers", "text"), require("tokenizers", "text")
        # The settings may come from a file, so none may name code to fetch.
        settings = {
            name: value
            for name, value in json.loads(data.config).items()
            if not name.endswith(
                ("_implementation", "_internal", "auto_map", "quantization_config")
            )
        }
        with torch.random.fork_rng([]):
            config = transformers.AutoConfig.for_model(**settings)
            model = transformers.AutoModel.from_config(config, trust_remote_code=False)
        model.float().load_state_dict(
            dict(zip(data.names, map(torch.tensor, data.weights), strict=True))
        )
        return TextEncoder(model, tokenizers.Tokenizer.from_str(data.tokenizer)).eval()

    def export(self) -> EncoderData:
        state = self.model.state_dict()
        config = self.model.config.to_json_string(use_diff=False)
        weights = tuple(map(as_array, state.values()))
        return EncoderData(config, self.tokenizer.to_str(), tuple(state), weights)

    def forward(self, texts: Sequence[str]) -> Tensor:
        order = np.argsort([len(text) for text in texts], kind="stable")
        recompute = self.checkpointing and torch.is_grad_enabled()
        features = []
        with progress("Encoding", len(texts)) as bar:
            for group in slices(len(texts), _DOCUMENTS_PER_PASS):
                tokens = self._tokenize([texts[i] for i in order[group]])
                features.append(
                    checkpoint(self._encode, *tokens, use_reentrant=False)
                    if recompute
                    else self._encode(*tokens)
                )
                bar.advance(group.stop - group.start)
        return torch.cat(features)[torch.from_numpy(np.argsort(order))]

    def _tokenize(self, texts: list[str]) -> tuple[Tensor, Tensor]:
        pad = self.model.config.pad_token_id or 0
        ids = [torch.tensor(tokens.ids or [pad]) for tokens in self.tokenizer.encode_batch(texts)]
        padded = nn.utils.rnn.pad_sequence(ids, batch_first=True, padding_value=pad)
        mask = torch.arange(padded.shape[1]) < torch.tensor(list(map(len, ids)))[:, None]
        return padded.to(self.model.device), mask.long().to(self.model.device)

    def _encode(self, ids: Tensor, mask: Tensor) -> Tensor:
        # A view would keep every token's state alive.
        return self.model(input_ids=ids, attention_mask=mask).last_hidden_state[:, 0].clone()


@torch.no_grad()
def encode(data: EncoderData, texts: Sequence[str]) -> Rows:
    """Each text's features, on the CPU. A repeated text is encoded once."""
    if data not in _rebuilt:
        _rebuilt[data] = TextEncoder.rebuild(data)
    encoder, (distinct, rows) = _rebuilt[data], distinct_texts(texts)
    return encoder(distinct).numpy()[rows] if distinct else np.zeros((0, encoder.width))
