"""Check the claims of an answer against the sources that the chatbot was given."""
