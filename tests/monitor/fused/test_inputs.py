"""Sharing windows out among graphs, and padding them to a graph's shape."""

from functools import reduce

import torch
from hypothesis import given
from hypothesis import strategies as st

from monitor.encoder.cuda.inputs import SIZES, Inputs, Shape, group, pad
from monitor.encoder.packing import lay_out, pack
from monitor.encoder.windows import Window

CPU = torch.device("cpu")
GRAPHS = [Shape.of_graph(size) for size in SIZES if size <= 256]


@st.composite
def windows(draw):
    lengths = tuple(draw(st.lists(st.integers(0, 25), min_size=1, max_size=10).filter(any)))
    reply, context = draw(st.integers(0, len(lengths) - 1)), draw(st.booleans())
    passages = (range(reply), range(reply + context, len(lengths)))
    first = draw(st.integers(2, 1000))
    tokens = (1, *range(first, first + sum(lengths)))
    return Window(tokens, lengths, reply, tuple(filter(None, passages)), draw(st.booleans()))


@given(st.lists(windows(), min_size=1, max_size=30))
def test_groups_keep_the_order_and_take_the_smallest_graph(given):
    groups = group(given, GRAPHS)
    assert [window for each in groups for window in each.windows] == given
    for own, used, graph in groups:
        assert used == reduce(Shape.plus, own, Shape())
        assert graph == min(each for each in GRAPHS if each.holds(used))


def test_any_window_fits_the_real_graphs_but_not_all_small_ones():
    crowded = [Window((1,) * 256, (1,) * 255, 1, (range(1), range(1, 255)))]
    assert group(crowded, GRAPHS) is None
    assert group(crowded, [Shape.of_graph(size) for size in SIZES])


@given(st.lists(windows(), min_size=1, max_size=10))
def test_padded_inputs_describe_what_the_plain_path_reads(given):
    own, used, graph = group(given, GRAPHS)[0]
    inputs = Inputs.view(torch.from_numpy(pad(own, graph)), graph)
    packed, layout, count = pack(own, CPU), lay_out(own, CPU), used.tokens
    chat = [not window.headline for window in own for _ in window.passages]
    assert inputs.tokens[:count].tolist() == packed.tokens.tolist()
    assert inputs.positions.tolist() == packed.positions[packed.rows].tolist() + [1] * (graph.tokens - count)
    assert (inputs.starts + inputs.positions).tolist() == list(range(1, graph.tokens + 1))
    assert inputs.in_chat[:count].tolist() == layout.tokens_in(chat).tolist()
    for segment, bounds in enumerate(inputs.bounds[: used.segments].tolist()):
        firsts = layout.window_start[segment], layout.turn_start[segment], segment, segment + 1
        assert bounds == [int((layout.segment < first).sum()) for first in firsts]
    expected = [[run.start, run.stop, counted] for run, counted in zip(layout.passages, chat, strict=True)]
    assert inputs.passages[: used.passages].tolist() == expected
    spare = inputs.in_chat[count:], inputs.bounds[used.segments :], inputs.passages[used.passages :]
    assert not any(each.any() for each in spare)
