"""Text before the model sees it: sentences, cleaning and masking."""
