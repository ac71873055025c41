"""Compiles one graph for an Intel NPU: npu_compile_script.py PLATFORM [MODEL WEIGHTS].

It runs in a process of its own, since the compiler can crash, and perhaps in another Python that has only
openvino. With no model it compiles a trivial one, to find out whether there is a compiler at all.
"""

import os
import sys


def main() -> None:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino as ov
    import openvino.opset13 as ops

    platform, *files = sys.argv[1:]
    core = ov.Core()
    options = {"LOG_LEVEL": "LOG_INFO"}
    local = core.get_property("NPU", "DEVICE_ARCHITECTURE") if "NPU" in core.available_devices else None
    if platform != local:  # the driver's compiler serves only its own chip
        options |= {"NPU_PLATFORM": platform, "NPU_COMPILER_TYPE": "PLUGIN"}
    if files:
        model = core.read_model(*files)
    else:
        source = ops.parameter([1, 16], ov.Type.f32)
        model = ov.Model([ops.relu(source)], [source])
    core.compile_model(model, "NPU", options)
    print(f"\ncompiled by OpenVINO {ov.__version__}", flush=True)


if __name__ == "__main__":
    main()
