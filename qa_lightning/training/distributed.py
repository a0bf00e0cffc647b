"""DDP on one machine."""

import os
import sys
import tempfile
import uuid
from pathlib import Path

import torch
from lightning.pytorch.strategies import DDPStrategy

_MEETING_FILE = "QA_LIGHTNING_DDP_FILE"


def is_helper_process() -> bool:
    """Lightning runs the command again for each further device."""
    return int(os.environ.get("LOCAL_RANK", 0)) > 0


class LocalDDP(DDPStrategy):
    """The processes meet in a file and talk over loopback.

    torch's default would listen on every network interface, with no authentication.
    """

    def __init__(self, find_unused_parameters: bool = False) -> None:
        super().__init__(
            gradient_as_bucket_view=True, find_unused_parameters=find_unused_parameters
        )
        if not is_helper_process():
            name = f"qa-lightning-{uuid.uuid4().hex}"
            os.environ[_MEETING_FILE] = Path(tempfile.gettempdir(), name).as_uri()
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(variable, "lo0" if sys.platform == "darwin" else "lo")

    def setup_distributed(self) -> None:
        self.set_world_ranks()
        if not torch.distributed.is_initialized():
            torch.distributed.init_process_group(
                self._get_process_group_backend(),
                os.environ[_MEETING_FILE],
                rank=self.global_rank,
                world_size=self.world_size,
            )
        super().setup_distributed()
