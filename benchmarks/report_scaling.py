"""Time and memory of scoring and reporting, with a run's recordings repeated: report_scaling.py REPORT COUNT"""

import sys
import tempfile
import time
from pathlib import Path

from stt_workflows.building.evaluation.machine import peak_rss_mib
from stt_workflows.building.evaluation.records import Result
from stt_workflows.building.evaluation.results import accuracy
from stt_workflows.building.evaluation.scoring import scored
from stt_workflows.building.evaluation.tally import paired_change
from stt_workflows.building.report.records import Report
from stt_workflows.building.report.writing import write_report

report, count = Report.read(Path(sys.argv[1])), int(sys.argv[2])
started, before_mib, results = time.perf_counter(), peak_rss_mib(), []
for result in report.results:
    said = [scored(result.utterances[index % len(result.utterances)]) for index in range(count)]
    change = paired_change(results[0].utterances, said) if results else None
    results.append(Result(**dict(result) | accuracy(said) | {"utterances": said, "wer_vs_input": change}))
with tempfile.TemporaryDirectory() as folder:
    write_report(report.model_copy(update={"results": results}), Path(folder))
    page_kib = Path(folder, "report.html").stat().st_size // 1024
print(
    f"{count}: {time.perf_counter() - started:.1f} s, {peak_rss_mib() - before_mib:.0f} MiB more, a page of "
    f"{page_kib} KiB"
)
