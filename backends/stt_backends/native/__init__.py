"""Our own INT8 kernels for a transformer on a CPU. They read the weights of an OpenVINO model."""
