import pytest
import torch

from monitor.encoder.deberta import MAX_TOKENS, Deberta


@pytest.mark.parametrize("length", [3, MAX_TOKENS])
def test_it_gives_the_logits_of_transformers_own_model(tmp_path, monkeypatch, length):
    monkeypatch.setattr(torch.jit, "script", lambda function: function, raising=False)  # newer torch has none
    from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    torch.manual_seed(0)
    config = DebertaV2Config(
        vocab_size=50, hidden_size=32, pooler_hidden_size=32, num_hidden_layers=2, num_attention_heads=2,
        intermediate_size=64, initializer_range=0.3, relative_attention=True, share_att_key=True,
        position_buckets=256, pos_att_type=["p2c", "c2p"], position_biased_input=False,
        norm_rel_ebd="layer_norm", id2label={0: "contradiction", 1: "entailment", 2: "neutral"},
    )  # fmt: skip
    theirs, tokens = DebertaV2ForSequenceClassification(config).eval(), torch.randint(1, 50, (length,))
    theirs.save_pretrained(tmp_path)
    ours = Deberta(tmp_path, torch.device("cpu"), "float32", lambda work: work())
    hidden = ours.embed(tokens.tolist())
    for layer in ours.layers:
        hidden = ours.run_layer(layer, hidden)
    expected = theirs(tokens[None]).logits[0, [1, 2, 0]]
    torch.testing.assert_close(ours.classify(hidden), expected, atol=1e-3, rtol=1e-3)
