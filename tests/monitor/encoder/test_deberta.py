import pytest
import torch

from monitor.encoder.deberta import MAX_TOKENS, Deberta
from tests.tiny_claims import build_nli_model


@pytest.mark.parametrize("length", [3, MAX_TOKENS])
def test_it_gives_the_logits_of_transformers_own_model(tmp_path, length):
    theirs, tokens = build_nli_model(tmp_path, 50), torch.randint(1, 50, (length,))
    ours = Deberta(tmp_path, torch.device("cpu"), "float32", lambda work: work())
    hidden = ours.embed(tokens.tolist())
    for layer in ours.layers:
        hidden = ours.run_layer(layer, hidden)
    expected = theirs(tokens[None]).logits[0, [1, 2, 0]]
    torch.testing.assert_close(ours.classify(hidden), expected, atol=1e-3, rtol=1e-3)
