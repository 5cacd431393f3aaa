"""The back end that runs a whole pass on a GPU as one CUDA graph. docs/gpu.md describes it."""
