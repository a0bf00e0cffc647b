"""Elementwise dropout that is cheap on the CPU."""

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 1 << 15


class Dropout(nn.Dropout):
    """Draws 16 random bits per element, in bulk, from a generator that torch's seeds.

    The rate is rounded to a multiple of 2**-15.
    """

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or self.p == 0 or input.device.type != "cpu":
            return super().forward(input)
        generator = np.random.SFC64(int(torch.randint(1 << 62, ())))
        bits = generator.random_raw(-(-input.numel() // 4)).view(np.uint16)[: input.numel()]
        dropped = min(round(self.p * _LEVELS), _LEVELS - 1)
        keep = torch.from_numpy((bits >= 2 * dropped).view(np.uint8)).view(input.shape)
        return input * keep.to(input.dtype).mul_(_LEVELS / (_LEVELS - dropped))
