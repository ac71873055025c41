"""Olive's keys that have no effect here, and the account of what an upgrade left out or replaced."""

from typing import Any

from stt_workflows.building.workflow.problems import Document, JsonPath, json_path

# Keys that Olive knows and we cannot honour. Any other unknown key is a mistake, and stops the run.
_OLIVE_ONLY = {
    "top": "auto_optimizer_config azureml_client clean_cache clean_evaluation_cache host log_severity_level "
    "log_to_file no_artifacts ort_log_severity_level ort_py_log_severity_level output_name packaging_config "
    "plot_pareto_frontier workflow_host workflow_id execution_providers cache_config",
    "model": "dummy_inputs_func from_pretrained_args io_config load_kwargs model_attributes "
    "model_class task generative",
    "system": "hf_token",
    "accelerator": "memory",
    "data": "post_process_data_config script_dir user_script components params_config",
    "metric": "backend metric_config",
    "figure": "metric_config",
    "pass": "clean_run_cache disable_search evaluator host output_name",
    "search": "include_pass_params output_model_num",
}
_STORAGE = "save_as_external_data all_tensors_to_one_file external_data_name size_threshold convert_attribute"
_CALIBRATION = "ignored_scope_type target_device transform_fn validation_func extra_configs reuse_cache"
# The same for the options of passes that we replace, and for those that Olive has since dropped from its own.
_OLIVE_ONLY |= {
    "OnnxConversion": f"{_STORAGE} past_key_value_name device parallel_jobs merge_adapter_weights "
    "save_metadata_for_token_generation optimize dynamic",
    "OrtTransformersOptimization": f"{_STORAGE} num_key_value_heads opt_level only_onnxruntime keep_io_types "
    "force_fp32_ops force_fp32_nodes force_fp16_inputs use_gqa input_int32",
    "ModelBuilder": _STORAGE,
    "InsertBeamSearch": f"{_STORAGE} use_temperature",
    "AppendPrePostProcessingOps": _STORAGE,
    "tool_command_args": "testdata_filepath",
    "OnnxDynamicQuantization": "MatMulConstBOnly weight_type optimize_model",
    "OnnxStaticQuantization": "MatMulConstBOnly weight_type optimize_model",
    "OpenVINOConversion": "example_input_func extra_configs model_name",
    "OpenVINOIoUpdate": "extra_configs input_names reuse_cache",
    "OpenVINOOptimumConversion": "components device extra_args",
    "ov_quant_config": "trust_remote_code",
    "OpenVINOQuantization": f"{_CALIBRATION} max_drop drop_type",
    "OpenVINOQuantizationWithAccuracy": _CALIBRATION,
}


class Changes:
    def __init__(self) -> None:
        self.ignored: list[str] = []
        self.replaced: list[str] = []
        """The keys that name the script and data of Olive's Whisper example."""
        self.stand_ins: list[str] = []

    def drop(self, holder: Document, path: JsonPath, kind: str) -> None:
        for key in [key for key in holder if key in _OLIVE_ONLY.get(kind, "").split()]:
            del holder[key]
            self.ignored.append(json_path((*path, key)))

    def replace(self, holder: Document, path: JsonPath, *keys: str) -> None:
        self.replaced += [json_path((*path, key)) for key in keys if holder.pop(key, None) is not None]

    def notices(self) -> list[str]:
        script = (
            "The built-in Whisper export and data loader stand in for the script and data of Olive's example "
            f"({', '.join(self.replaced)}). Without --data, the synthetic sample is measured."
        )
        ignored = f"These keys of Olive's have no effect here: {', '.join(self.ignored)}."
        lines = [script] if self.replaced else []
        lines += self.stand_ins
        return [*lines, ignored] if self.ignored else lines


def lift(holder: dict[str, Any], key: str) -> None:
    """Move a nested object's keys up. If one is set in both places it stays, and the check reports it."""
    nested = holder.get(key)
    if isinstance(nested, dict) and all(holder.get(name, value) == value for name, value in nested.items()):
        del holder[key]
        holder.update(nested)
