import torch
from hypothesis import given
from hypothesis import strategies as st

from monitor.detectors.head import Head, HeadShape
from monitor.detectors.stacked import StackedHeads
from monitor.encoder.encoder import Encoding
from monitor.encoder.packing import lay_out
from monitor.records import parse_record
from tests.tiny import TEXTS

CPU, WIDTH = torch.device("cpu"), 24
SHAPES = st.builds(
    HeadShape,
    width=st.just(WIDTH),
    members=st.integers(1, 3),
    hidden=st.sampled_from([8, 16, 40]),
    outputs=st.integers(1, 5),
)


@given(st.lists(SHAPES, min_size=1, max_size=6), st.integers(1, 20))
def test_stacked_heads_give_each_heads_own_logits(tiny_monitor, shapes, sentences):
    torch.manual_seed(sentences)
    heads = [Head(shape).eval().requires_grad_(False) for shape in shapes]
    for head in heads:
        for tensor in (head.center, head.attend.bias, head.mix.bias, head.out.bias):
            tensor.normal_()
        head.scale.uniform_(0.2, 3)
    records = {"prompt": TEXTS[0], "response": " ".join(TEXTS[:sentences])}, {"text": TEXTS[1]}
    windows = [window for record in records for window in tiny_monitor.plan(parse_record(record)).windows]
    layout = lay_out(windows, CPU)
    residual = torch.randn(len(layout.segment), WIDTH) * 3
    encoding = Encoding(windows, layout, residual, torch.rand(len(residual)) > 0.1, tiny_monitor.encoder.sae)
    found = StackedHeads(heads, CPU).logits(encoding)
    torch.testing.assert_close(found, torch.cat([head.logits(encoding) for head in heads], dim=1))
