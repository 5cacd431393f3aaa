"""Which device is chosen, and where the setting `compile` applies."""

import pytest
import torch

from monitor import Monitor, Options
from monitor.encoder import ops
from monitor.encoder.encoder import choose_device
from monitor.encoder.packing import pack
from monitor.encoder.windows import Window
from monitor.schema.errors import MonitorError


@pytest.mark.parametrize(
    ("builds", "capability", "usable"),
    [
        ("sm_75 sm_80 sm_86 sm_90", (8, 9), True),
        ("sm_75 sm_80 sm_86 sm_90", (7, 0), False),
        ("sm_75 sm_80 sm_86 sm_90", (12, 0), False),
        ("sm_90 compute_90", (12, 0), True),
        ("sm_100 sm_120 compute_120", (6, 1), False),
        ("sm_90a", (9, 0), True),
        ("sm_100a compute_100a", (10, 3), False),
        ("sm_100f", (10, 3), True),
        ("gfx90a gfx942", (9, 4), True),
    ],
)
def test_a_gpu_that_torch_has_no_kernels_for_is_not_chosen(monkeypatch, caplog, builds, capability, usable):
    answers = {"is_available": True, "device_count": 1, "get_device_name": "Some GPU"}
    answers |= {"get_arch_list": builds.split(), "get_device_capability": capability}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
    assert choose_device("auto").type == ("cuda" if usable else "cpu")
    assert ("no kernels for Some GPU; using the CPU" in caplog.text) != usable
    if not usable:
        with pytest.raises(MonitorError, match="no kernels for Some GPU"):
            choose_device("cuda:0")


def test_the_setting_is_on_by_default_and_does_nothing_on_a_cpu(tiny_profile, caplog):
    monitor = Monitor.load(tiny_profile, Options(device="cpu"))
    assert monitor.options.compile and not monitor.engine.fused and not caplog.text


def test_flash_attention_is_called_as_torch_declares_it():
    q, kv = (torch.empty(12, heads, 64, dtype=torch.bfloat16, device="meta") for heads in (15, 5))
    windows = [Window((1,) * (1 + length), (length,), 0, ()) for length in (3, 7)]
    assert ops._flash_attention(q, kv, kv, pack(windows, torch.device("meta"))).shape == q.shape
