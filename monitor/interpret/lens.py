"""The logit lens: what the model would say next if it stopped after each layer."""

import torch
from pydantic import BaseModel, Field

from monitor.interpret.model import LanguageModel
from monitor.interpret.tokens import pieces


class Guess(BaseModel):
    token: str
    probability: float


class Lens(BaseModel):
    model: str
    tokens: list[str]
    guesses: list[list[Guess]] = Field(description="By layer, then position: the likeliest next token.")
    words: list[str] = Field(description="The first token of each of the two words, if any were given.")
    differences: list[float] = Field(description="By layer: the first's logit less the second's, at the end.")


@torch.no_grad()
def logit_lens(model: LanguageModel, text: str, words: tuple[str, str] | None = None) -> Lens:
    tokens, rivals = model.prompt(text), model.rivals(*words) if words else []
    guesses, differences = [], []
    for residual in model.read(tokens, [f"blocks.{n}.hook_resid_post" for n in range(model.layers)])[1]:
        logits = model.logits(residual[:, 1:])[0]
        chances, tops = (column.tolist() for column in logits.softmax(-1).max(-1))
        pairs = zip(tops, chances, strict=True)
        guesses.append([Guess(token=model.text_of(top), probability=round(p, 4)) for top, p in pairs])
        if rivals:
            differences.append(round((logits[-1, rivals[0]] - logits[-1, rivals[1]]).item(), 4))
    return Lens(
        model=model.name,
        tokens=pieces(model.tokenizer, tokens[1:]),
        guesses=guesses,
        words=[model.text_of(token) for token in rivals],
        differences=differences,
    )
