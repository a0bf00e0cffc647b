"""Makes float32 mean float32.

On Ampere and later cards, cuDNN's LSTM by default rounds its inputs to TF32, which keeps 10 bits
of the 23. Matrix products do too, in some containers. Results then depend on the batch.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_Precisions = dict[tuple[str, str], str]
_OPERATIONS = (("cuda", "rnn"), ("cuda", "conv"), ("cuda", "matmul"), ("mkldnn", "matmul"))

# torch's switches are process-wide, so of several threads the last to leave restores them.
_lock = threading.Lock()
_found_on_entry: list[_Precisions] = []


@contextmanager
def true_float32(but_for_cudnn: bool = False) -> Iterator[None]:
    """Turns TF32 off inside the block. bf16 under autocast is not affected.

    Training in bf16 leaves it on for cuDNN's LSTMs, as TF32 is the finer of the two.
    """
    precisions = dict.fromkeys(_OPERATIONS, "ieee")
    if but_for_cudnn:
        precisions |= {("cuda", "rnn"): "tf32", ("cuda", "conv"): "tf32"}
    with _lock:
        _found_on_entry.append({op: torch._C._get_fp32_precision_getter(*op) for op in _OPERATIONS})
        _apply(precisions)
    try:
        yield
    finally:
        with _lock:
            _apply(_found_on_entry.pop())


def _apply(precisions: _Precisions) -> None:
    """torch has an older and a newer set of switches, and refuses to read one if they disagree."""
    torch.backends.cudnn.allow_tf32 = precisions["cuda", "rnn"] == "tf32"
    reduced = "medium" if precisions["mkldnn", "matmul"] == "bf16" else "high"
    torch.set_float32_matmul_precision(
        reduced if precisions["cuda", "matmul"] == "tf32" else "highest"
    )
    for operation, precision in precisions.items():
        torch._C._set_fp32_precision_setter(*operation, precision)
