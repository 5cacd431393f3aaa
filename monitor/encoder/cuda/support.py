"""Say which GPUs torch can use, and which models the kernels cover. Nothing here imports Triton."""

import re

import torch

from monitor.encoder.checkpoint import ModelConfig
from monitor.encoder.sae import Sae

FUSED_ON = ("cuda", "bfloat16")  # the device and the precision
FEATURE_BLOCK = 256


def has_kernels(device: torch.device) -> bool:
    """Say whether this build of torch has code that a GPU can run."""
    capability = torch.cuda.get_device_capability(device)
    builds = re.findall(r"(sm|compute)_(\d+)(\d)([af]?)", " ".join(torch.cuda.get_arch_list()))
    for kind, major, minor, suffix in builds:
        built = int(major), int(minor)
        # Machine code runs on later GPUs of its generation, and PTX on any later one. An "a" allows neither.
        same_generation, portable = built[0] == capability[0], kind == "compute" and not suffix
        if built == capability or (built < capability and suffix != "a" and (same_generation or portable)):
            return True
    return not builds  # a build for ROCm names its architectures otherwise


def kernels_cover(config: ModelConfig, sae: Sae) -> bool:
    """Say whether the fused pass can run this reader and this SAE."""
    return config.head_dim in (16, 32, 64, 128) and sae.top_k is None and sae.size % FEATURE_BLOCK == 0
