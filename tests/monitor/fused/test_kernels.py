"""All of the fused pass that can be tested without a GPU: interpreting, compiling, and tracing a capture."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from monitor import Options
from monitor.encoder import sae
from monitor.encoder.cuda.inputs import SIZES, Inputs, Shape
from monitor.encoder.encoder import Encoder
from monitor.engine.suite import Suite
from monitor.profile.profile import load_profile
from tests.monitor.fused.models import write_reader

triton = pytest.importorskip("triton")

from triton.backends.compiler import GPUTarget  # noqa: E402

from monitor.encoder.cuda import kernels  # noqa: E402
from monitor.engine.fused.forward import Forward  # noqa: E402

KERNELS = {name for name, each in vars(kernels).items() if isinstance(each, triton.JITFunction)} - {
    "_sum_sets"
}
SHARED_MEMORY = {
    80: 163 << 10,
    89: 99 << 10,
    90: 227 << 10,
}  # the most that a block can have, by architecture


def test_the_pass_matches_the_plain_path_in_the_interpreter(tiny_profile):
    file = Path(__file__).with_name("interpreted.py")
    env = os.environ | {
        "TRITON_INTERPRET": "1",
        "TINY_PROFILE": str(tiny_profile),
        "CUDA_VISIBLE_DEVICES": "",
    }
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", str(file)]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


class DeviceOnly(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        out = operation(*args, **(kwargs or {}))
        tensors = [each for each in tree_leaves((args, kwargs, out)) if isinstance(each, torch.Tensor)]
        assert all(each.device.type == "meta" for each in tensors), operation
        return out


@pytest.fixture(scope="module")
def launches(tmp_path_factory, tiny_profile):
    """Trace the default profile's pass at every size, with one random layer, on tensors that have no values.

    Reading a value raises there, as it would spoil a capture. So does any operation that involves the host.
    """
    folder = write_reader(tmp_path_factory.mktemp("reader"), 960, 2560, heads=15, kv_heads=5, layers=1)
    shutil.copy(tiny_profile.parent / "reader/tokenizer.json", folder)
    profile, found = load_profile(None), []
    spec = profile.manifest.reader.model_copy(update={"layers": 1})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("monitor.encoder.encoder.choose_device", lambda _: torch.device("meta"))
        patch.setitem(sae._BLOCK_CELLS, "meta", 1)
        patch.setattr(sae, "can_pack", lambda *_: True)  # so that it runs in bfloat16, as on a GPU
        options = Options(reader=str(folder), precision="bfloat16", batch_tokens=SIZES[-1])
        forward = Forward(Encoder(spec, profile.sae_folder, options), Suite(profile, options).probes)
        patch.setattr(
            triton.JITFunction, "run", lambda kernel, *args, **more: found.append((kernel, args, more))
        )
        for shape in map(Shape.of_graph, SIZES):
            inputs = Inputs.view(torch.empty(sum(shape.lengths), dtype=torch.int32, device="meta"), shape)
            with torch.no_grad(), DeviceOnly():
                assert forward(inputs).measures.dtype == torch.float32
    return found


def test_a_capture_needs_no_value_and_no_host_and_gives_kernels_what_they_assume(launches):
    assert {kernel.__name__ for kernel, _, _ in launches} == KERNELS
    for _, args, more in launches:
        assert max(more["grid"][1:], default=1) <= 65535
        for tensor in (each for each in args if isinstance(each, torch.Tensor)):
            assert tensor.device.type == "meta" and tensor.is_contiguous() and tensor.numel() < 2**31


@pytest.mark.parametrize("architecture", SHARED_MEMORY)
def test_every_launch_compiles(launches, architecture, monkeypatch):
    """Triton's own launcher picks the types and alignments, for a driver that only names the GPU."""
    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        get_current_device=lambda: f"sm_{architecture}",
        get_current_stream=lambda _: 0,
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    for kernel, args, more in launches:
        compiled = kernel.run(*args, **more | {"warmup": True})
        assert compiled.asm["cubin"] and compiled.metadata.target.arch == architecture
        assert compiled.metadata.shared <= SHARED_MEMORY[architecture]
