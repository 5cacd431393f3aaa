"""The parts of the fused pass, which runs as Triton kernels in a CUDA graph."""
