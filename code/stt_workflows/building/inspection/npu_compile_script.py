"""Compiles one graph for an Intel NPU: npu_compile_script.py PLATFORM [PREFIXES MODEL WEIGHTS].

PREFIXES, joined by commas, begin the names of the ports that the runtime makes f16.

It runs in a process of its own, since the compiler can crash, and perhaps in another Python that has only
openvino. With no model it compiles a trivial one, to find out whether there is a compiler at all.
"""

import os
import sys
import traceback
from typing import Any


def main() -> None:
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino as ov
    import openvino.opset13 as ops

    platform, *graph = sys.argv[1:]
    core = ov.Core()
    options = {"LOG_LEVEL": "LOG_INFO"}
    local = core.get_property("NPU", "DEVICE_ARCHITECTURE") if "NPU" in core.available_devices else None
    if platform != local:  # the driver's compiler serves only its own chip
        options |= {"NPU_PLATFORM": platform, "NPU_COMPILER_TYPE": "PLUGIN"}
    if graph:
        joined_prefixes, *graph_files = graph
        prefixes = tuple(prefix for prefix in joined_prefixes.split(",") if prefix)
        model = _as_it_runs(core.read_model(*graph_files), prefixes)
    else:
        source = ops.parameter([1, 16], ov.Type.f32)
        model = ov.Model([ops.relu(source)], [source])
    core.compile_model(model, "NPU", options)
    print(f"\ncompiled by OpenVINO {ov.__version__}", flush=True)


def _as_it_runs(model: Any, prefixes: tuple[str, ...]) -> Any:
    import openvino as ov

    steps = ov.preprocess.PrePostProcessor(model)
    for name in (name for port in model.inputs for name in port.names if name.startswith(prefixes)):
        steps.input(name).tensor().set_element_type(ov.Type.f16)
    for name in (name for port in model.outputs for name in port.names if name.startswith(prefixes)):
        steps.output(name).tensor().set_element_type(ov.Type.f16)
    return steps.build()


if __name__ == "__main__":
    try:
        main()
    except Exception:
        traceback.print_exc(file=sys.stdout)
    print("the script has ended", flush=True)
