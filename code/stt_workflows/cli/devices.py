"""List the devices that OpenVINO and ONNX Runtime can use here."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    pass


def execute(arguments: Namespace) -> None:
    from stt_workflows.inspection.devices import describe_devices

    print("\n".join(describe_devices()))
