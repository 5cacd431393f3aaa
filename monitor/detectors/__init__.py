"""Small functions of the encoder's output."""
