"""Look inside the reader: explanations, feature labels, the logit lens, patching and steering."""
