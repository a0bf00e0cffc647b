"""Fetches a model of `transformers`, without ever running code that comes with it."""

import json
import os
from pathlib import Path
from typing import Any

from qa_lightning.errors import UserError

# A config can name code to import or download, through these keys. It also holds its own path.
_UNSAFE = (
    "auto_map",
    "quantization_config",
    "_name_or_path",
    "custom_pipelines",
    "transformers_weights",
)


def _transformers() -> Any:
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # which would contact the hub
    import transformers

    transformers.logging.set_verbosity_error()  # it would list the new head's weights as missing
    transformers.logging.disable_progress_bar()
    return transformers


def _is_cached(name: str) -> bool:
    """Of a hub name. Raises, at once, if it is neither cached nor within reach."""
    import huggingface_hub as hub

    weights = ("model.safetensors", "pytorch_model.bin", "model.safetensors.index.json")
    if any(isinstance(hub.try_to_load_from_cache(name, file), str) for file in weights):
        return True
    hub.get_hf_file_metadata(hub.hf_hub_url(name, "config.json"))
    return False


def fetch_pretrained(name: str) -> tuple[dict[str, Any], dict[str, Any], bool]:
    """The model's definition and weights, and whether its answering head was trained.

    The definition is plain values, and all that `build_transformer` needs.
    """
    folder, library = Path(name).expanduser(), _transformers()
    if not folder.is_dir() and (name.startswith((".", "/", "~")) or name.count("/") > 1):
        raise UserError(f"There is no folder {name}.")
    source = str(folder) if folder.is_dir() else name
    try:
        local = folder.is_dir() or _is_cached(name)
        options = {"trust_remote_code": False, "local_files_only": local}
        values = library.PretrainedConfig.get_config_dict(source, local_files_only=local)[0]
        config = _safe_config(values)
        config.num_labels = 2  # a start and an end, whatever a classifier or reranker had
        model, loading = library.AutoModelForQuestionAnswering.from_pretrained(
            source, config=config, dtype="float32", output_loading_info=True, **options
        )
        try:
            tokenizer = library.AutoTokenizer.from_pretrained(source, **options)
        except OSError:
            tokenizer = None
        if not folder.is_dir() and (tokenizer is None or len(tokenizer) < 100):  # not yet cached
            tokenizer = library.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        pieces = tokenizer.backend_tokenizer
    except UserError:
        raise
    except Exception as error:  # the hub's and the library's errors share no base class
        cause = str(error).strip().partition("\n")[0][:200]
        raise UserError(
            f"Could not load {name} as a BERT-like model from the Hugging Face hub or a folder "
            f"({type(error).__name__}: {cause})."
        ) from None
    if pieces.get_vocab_size() <= len(pieces.get_added_tokens_decoder()):
        raise UserError(f"{name} has no tokenizer files.")
    missing = [key for key in loading["missing_keys"] if "qa_outputs" not in key]
    if missing:
        raise UserError(f"{name} lacks some of its weights, such as {min(missing)}.")
    definition = {"config": _plain(config.to_dict()), "tokenizer": pieces.to_str()}
    return definition, model.state_dict(), not loading["missing_keys"]


def _plain(config: dict[str, Any]) -> dict[str, Any]:
    safe = {k: v for k, v in config.items() if k not in _UNSAFE and "_implementation" not in k}
    return json.loads(json.dumps(safe, default=str))


def _safe_config(values: dict[str, Any]) -> Any:
    library = _transformers()
    if values.get("model_type") not in library.CONFIG_MAPPING:
        raise UserError(
            f"transformers has no model of type {values.get('model_type')!r}, and code that comes "
            "with a model is never run."
        )
    return library.AutoConfig.for_model(**_plain(values))


def build_transformer(config: dict[str, Any], dropout: float) -> Any:
    """With weights that are yet to be loaded."""
    from transformers.initialization import no_init_weights

    rates = {k: dropout for k, v in config.items() if "dropout" in k and isinstance(v, int | float)}
    with no_init_weights():
        model = _transformers().AutoModelForQuestionAnswering.from_config(
            _safe_config(config | rates), dtype="float32", trust_remote_code=False
        )
    return model.train()
