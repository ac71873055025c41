"""Brings Olive's workflow files, nested (0.6) or flat, to our form. Whatever is left out is named."""

from typing import Any

from stt_workflows.data.datasets.source import HUB_PREFIX, DataSource
from stt_workflows.workflow.problems import Document, JsonPath, json_path, metrics_in, objects_in
from stt_workflows.workflow.registry import canonical_name
from stt_workflows.workflow.schema import SEARCH_KEY
from stt_workflows.workflow.spec import INPUT_FORMATS

# Keys that Olive knows and we cannot honour. Any other unknown key is a mistake, and stops the run.
_OLIVE_ONLY = {
    "top": "auto_optimizer_config azureml_client clean_cache clean_evaluation_cache host log_severity_level "
    "log_to_file no_artifacts ort_log_severity_level ort_py_log_severity_level output_name packaging_config "
    "plot_pareto_frontier workflow_host workflow_id execution_providers cache_config",
    "model": "dummy_inputs_func from_pretrained_args io_config load_kwargs model_attributes "
    "model_class model_loader task generative",
    "system": "hf_token",
    "accelerator": "memory",
    "data": "post_process_data_config script_dir user_script components params_config",
    "metric": "backend metric_config",
    "figure": "metric_config",
    "pass": "clean_run_cache disable_search evaluator host output_name",
    "search": "include_pass_params output_model_num",
}
_PROVIDERS_DEVICES = {"QNN": "npu", "VitisAI": "npu"} | dict.fromkeys(("CUDA", "Dml", "Tensorrt", "MIGraphX"), "gpu")
_STORAGE = "save_as_external_data all_tensors_to_one_file external_data_name size_threshold convert_attribute"
_CALIBRATION = "ignored_scope_type target_device transform_fn validation_func extra_configs reuse_cache"
# The same for the options of passes that we replace, and for those that Olive has since dropped from its own.
_OLIVE_ONLY |= {
    "OnnxConversion": f"{_STORAGE} past_key_value_name device parallel_jobs merge_adapter_weights "
    "save_metadata_for_token_generation optimize dynamic",
    "OrtTransformersOptimization": f"{_STORAGE} num_key_value_heads opt_level only_onnxruntime keep_io_types "
    "force_fp32_ops force_fp32_nodes force_fp16_inputs use_gqa input_int32",
    "InsertBeamSearch": f"{_STORAGE} use_temperature",
    "AppendPrePostProcessingOps": _STORAGE,
    "tool_command_args": "testdata_filepath",
    "OnnxDynamicQuantization": "MatMulConstBOnly weight_type optimize_model",
    "OnnxStaticQuantization": "MatMulConstBOnly weight_type optimize_model",
    "OpenVINOConversion": "example_input_func extra_configs model_name",
    "OpenVINOIoUpdate": "extra_configs input_names reuse_cache",
    "OpenVINOOptimumConversion": "components device extra_args",
    "OpenVINOQuantization": f"{_CALIBRATION} max_drop drop_type",
    "OpenVINOQuantizationWithAccuracy": _CALIBRATION,
}
_LOADING_KEYS = ("revision", "subfolder", "target_lang")
_OLD_EXAMPLE_MODEL = ("model_script", "script_dir", "components")
_MODEL_TYPES = {name.lower(): name for name in INPUT_FORMATS} | {"pytorchmodel": "HfModel"}


def upgrade(document: Document) -> list[str]:
    """Changes `document` in place, and returns the notices for the user."""
    upgrader = _Upgrader(document)
    upgrader.run()
    notices = []
    if upgrader.replaced:
        notices.append(
            "The built-in Whisper export and data loader stand in for the script and data of Olive's example "
            f"({', '.join(upgrader.replaced)}). Without --data, the synthetic sample is measured."
        )
    if upgrader.ignored:
        notices.append(f"These keys of Olive's have no effect here: {', '.join(upgrader.ignored)}.")
    return notices


class _Upgrader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.ignored: list[str] = []
        self.replaced: list[str] = []

    def run(self) -> None:
        document = self.document
        _lift(document, "engine")
        self._inline_sections()
        self._drop(document, (), "top")
        if isinstance(document.get("input_model"), dict):
            self._model(document["input_model"])
        for name, system in objects_in(document.get("systems")):
            self._system(system, ("systems", name))
        self._data_configs()
        for path, metric in metrics_in(document):
            self._metric(metric, path)
        self._passes()
        self._search()

    def _drop(self, holder: Document, path: JsonPath, kind: str) -> None:
        for key in [key for key in holder if key in _OLIVE_ONLY.get(kind, "").split()]:
            del holder[key]
            self.ignored.append(json_path((*path, key)))

    def _inline_sections(self) -> None:
        """Olive lets a target or an evaluator be written in place."""
        for key, section in (("target", "systems"), ("evaluator", "evaluators")):
            if isinstance(self.document.get(key), dict) and isinstance(self.document.setdefault(section, {}), dict):
                self.document[section][key] = self.document[key]
                self.document[key] = key
        host = self.document.get("host")
        system = dict(objects_in(self.document.get("systems"))).get(str(host))
        if system is not None and str(system.get("type")).lower() == "localsystem":
            del self.document["host"]  # passes do run on this machine

    def _model(self, model: Document) -> None:
        _lift(model, "config")
        _lift(model, "hf_config")
        if "model_name" in model:
            name = model.pop("model_name")
            model["model_path"] = model.get("model_path") or name
        if isinstance(model.get("type"), str):
            model["type"] = _MODEL_TYPES.get(model["type"].lower(), model["type"])
        for key in _OLD_EXAMPLE_MODEL:
            if model.pop(key, None) is not None:
                self.replaced.append(json_path(("input_model", key)))
        for holder in ("load_kwargs", "from_pretrained_args"):
            if isinstance(arguments := model.get(holder), dict):
                _lift(arguments, "extra_args")
                model |= {key: arguments.pop(key) for key in _LOADING_KEYS if key in arguments}
                if not arguments:
                    del model[holder]
        self._drop(model, ("input_model",), "model")

    def _system(self, system: Document, path: JsonPath) -> None:
        _lift(system, "config")
        self._drop(system, path, "system")
        if str(system.get("type")).lower() == "localsystem":
            system["type"] = "LocalSystem"
        if isinstance(listed := system.get("accelerators"), list):
            system["accelerators"] = [{"device": each} if isinstance(each, str) else each for each in listed]
        for index, accelerator in objects_in(system.get("accelerators")):
            self._drop(accelerator, (*path, "accelerators", index), "accelerator")
            providers = str(accelerator.get("execution_providers"))
            if "device" not in accelerator and "execution_providers" in accelerator:
                accelerator["device"] = next(
                    (to for name, to in _PROVIDERS_DEVICES.items() if name in providers), "cpu"
                )
            for key in ("device", "fallback"):
                if isinstance(accelerator.get(key), str):
                    accelerator[key] = accelerator[key].lower()

    def _data_configs(self) -> None:
        if isinstance(by_name := self.document.get("data_configs"), dict):
            self.document["data_configs"] = [{"name": name} | config for name, config in objects_in(by_name)]
        for index, config in objects_in(self.document.get("data_configs")):
            kind = config.pop("type", None)
            if isinstance(old := config.get("params_config"), dict) and "load_dataset_config" not in config:
                config["load_dataset_config"] = {key: old.pop(key) for key in DataSource.model_fields if key in old}
                if not old:
                    del config["params_config"]
            self._drop(config, ("data_configs", index), "data")
            for key in ("load_dataset_config", "pre_process_data_config", "dataloader_config"):
                if isinstance(part := config.get(key), dict):
                    _lift(part, "params")
                    if part.pop("type", None):
                        self.ignored.append(json_path(("data_configs", index, key, "type")))
            source, before = config.get("load_dataset_config"), config.get("pre_process_data_config")
            if isinstance(source, dict) and isinstance(before, dict):
                source |= {key: before.pop(key) for key in ("audio_col", "text_col", "max_samples") if key in before}
            if str(kind).lower() == "huggingfacecontainer" and isinstance(source, dict) and "data_name" in source:
                source["data_name"] = HUB_PREFIX + str(source["data_name"]).removeprefix(HUB_PREFIX)
            elif kind is not None:
                self.ignored.append(json_path(("data_configs", index, "type")))

    def _metric(self, metric: Document, path: JsonPath) -> None:
        self._drop(metric, path, "metric")
        for index, figure in objects_in(metric.get("sub_types")):
            self._drop(figure, (*path, "sub_types", index), "figure")
        if metric.get("type") != "custom" and metric.pop("user_config", None):
            self.replaced.append(json_path((*path, "user_config")))

    def _passes(self) -> None:
        passes = self.document.get("passes")
        if not isinstance(passes, dict):
            return
        flows: Any = self.document.get("pass_flows")
        is_one_flow = isinstance(flows, list) and len(flows) == 1 and isinstance(flows[0], list)
        if is_one_flow and all(isinstance(name, str) and name in passes for name in flows[0]):
            self.ignored += [json_path(("passes", name)) for name in passes if name not in flows[0]]
            self.document["passes"] = passes = {name: passes[name] for name in self.document.pop("pass_flows")[0]}
        for name, entry in passes.items():
            if isinstance(entry, list) and len(entry) == 1:
                passes[name] = entry[0]
        for name, entry in objects_in(passes):
            _lift(entry, "config")
            self._drop(entry, ("passes", name), "pass")
            if isinstance(entry.get("type"), str) and "user_script" not in entry:
                entry["type"] = canonical_name(entry["type"])
                self._drop(entry, ("passes", name), entry["type"])
            if isinstance(arguments := entry.get("tool_command_args"), dict):
                self._drop(arguments, ("passes", name, "tool_command_args"), "tool_command_args")
            for key, value in entry.items():
                if isinstance(value, dict) and value.get("olive_parameter_type") == "SearchParameter":
                    entry[key] = {SEARCH_KEY: value.get("support")}

    def _search(self) -> None:
        strategy = self.document.get("search_strategy")
        if isinstance(strategy, bool):
            self.document["search_strategy"] = {} if strategy else None
        if not isinstance(strategy, dict):
            return
        _lift(strategy, "search_algorithm_config")
        _lift(strategy, "sampler_config")
        for old, new in (("search_algorithm", "sampler"), ("num_samples", "max_iter"), ("max_samples", "max_iter")):
            if value := strategy.pop(old, None):
                strategy.setdefault(new, "sequential" if value == "exhaustive" else value)
        if strategy.get("execution_order") == "pass-by-pass":
            del strategy["execution_order"]
            self.ignored.append("$.search_strategy.execution_order (the passes are searched jointly)")
        self._drop(strategy, ("search_strategy",), "search")


def _lift(holder: dict[str, Any], key: str) -> None:
    """Move a nested object's keys up. If one is set in both places it stays, and the check reports it."""
    nested = holder.get(key)
    if isinstance(nested, dict) and all(holder.get(name, value) == value for name, value in nested.items()):
        del holder[key]
        holder.update(nested)
