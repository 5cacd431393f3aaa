"""The tiny profile with a check of claims, whose model is random too. It finds every claim contradicted."""

from dataclasses import replace
from unittest import mock

import torch
from tokenizers import Tokenizer, processors

from monitor.claims.model import CANARY, NliReader
from monitor.detectors.kinds.claims import ClaimsSpec
from monitor.profile.profile import load_profile, save_profile
from tests.tiny import VOCABULARY, build_tokenizer


def build_nli_model(folder, vocabulary=VOCABULARY):
    with mock.patch.object(torch.jit, "script", lambda function: function, create=True):  # new torch has none
        from transformers import DebertaV2Config, DebertaV2ForSequenceClassification

    torch.manual_seed(0)
    config = DebertaV2Config(
        vocab_size=vocabulary, hidden_size=32, pooler_hidden_size=32, num_hidden_layers=2,
        num_attention_heads=2, intermediate_size=64, initializer_range=0.3, relative_attention=True,
        share_att_key=True, position_buckets=256, pos_att_type=["p2c", "c2p"], position_biased_input=False,
        norm_rel_ebd="layer_norm", id2label={0: "contradiction", 1: "entailment", 2: "neutral"},
    )  # fmt: skip
    model = DebertaV2ForSequenceClassification(config).eval()
    model.save_pretrained(folder)
    return model


def with_claims(tiny_profile, folder):
    build_nli_model(nli := folder / "nli")
    build_tokenizer(nli)
    tokenizer = Tokenizer.from_file(str(nli / "tokenizer.json"))
    tokenizer.post_processor = processors.TemplateProcessing(single="$A", pair="$A:0 $B:1")
    tokenizer.save(str(nli / "tokenizer.json"))
    states = NliReader(nli, torch.device("cpu"), "float32", lambda work: work()).read(*CANARY).states

    shipped, profile = load_profile(), load_profile(tiny_profile)
    features = shipped.claims["weight"].shape[1] - len(shipped.claims["canary"])
    weight, bias = torch.zeros(4, len(states) + features), torch.tensor([0.0, 9, 0, 0])
    (spec,) = (each for each in shipped.manifest.detectors if isinstance(each, ClaimsSpec))
    profile.manifest.detectors.append(spec.model_copy(update={"model": str(nli), "revision": None}))
    claims = {"weight": weight, "bias": bias, "canary": states.clone()}
    save_profile(replace(profile, claims=claims), folder / "profile")
    return folder / "profile"
