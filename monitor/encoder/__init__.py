"""Windows of tokens in; the residual stream and SAE features out."""
