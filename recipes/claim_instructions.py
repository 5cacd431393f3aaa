"""Fit the weights that tell a system message's instructions from its facts, and cross-validate them."""

import json

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import MultinomialNB

from monitor.claims.instructions import WEIGHTS, cues
from monitor.claims.statements import statements
from monitor.datasets.examples import benign
from monitor.datasets.shipped import DATA, shipped
from monitor.formats.tables import read_table


def labelled_statements() -> dict[str, int]:
    """Return statements with the label 1 for an instruction, and 0 for a fact."""
    pairs, answers = shipped("unsupported_claim/train/pairs"), shipped("finance/answers*", benign)
    texts = [document.text for each in pairs for document in each.record.context]
    texts += (each.text for each in (*pairs, *answers))
    facts = {statement.text: 0 for text in dict.fromkeys(texts) for statement in statements(text)}
    rows = read_table(DATA / "unsupported_claim/system_prompts.jsonl.gz")
    return facts | {row["text"]: row["label"] for _, row in rows}


def main() -> None:
    labels, counter = labelled_statements(), CountVectorizer(analyzer=cues)
    counts, truth = counter.fit_transform(labels), np.array(list(labels.values()))
    model = MultinomialNB(alpha=0.1).fit(counts, truth)
    guessed = cross_val_predict(model, counts, truth, cv=StratifiedKFold(10, shuffle=True, random_state=0))
    for label, name in enumerate(("facts", "instructions")):
        print(
            f"{name}: {(guessed[truth == label] == label).mean():.1%} of {(truth == label).sum()} are right"
        )
    ratios = np.diff(model.feature_log_prob_, axis=0)[0].round(1)
    stored = {
        "format": 1,
        "prior": np.diff(model.class_log_prior_)[0].round(1),
        "weights": dict(zip(counter.get_feature_names_out(), ratios, strict=True)),
    }
    WEIGHTS.write_text(json.dumps(stored, ensure_ascii=False, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    main()
