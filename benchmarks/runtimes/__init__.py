"""The reader in the int8 of ONNX Runtime and of OpenVINO, which are the rivals of our own CPU kernels."""

import os
import sys

# Both runtimes would otherwise report their use to their makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
