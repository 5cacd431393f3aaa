"""The reader in eight bits on an x86 CPU: oneDNN multiplies, and Numba kernels do all that lies between."""
