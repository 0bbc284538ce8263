import subprocess
from pathlib import Path

import onnx.defs


def opptool(*words):
    return subprocess.run(["opptool", *words], capture_output=True, text=True, check=False)


def test_the_operator_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "operators.md"
    assert page.read_text() == opptool("list", "--markdown").stdout


def test_every_onnx_operator_but_training_is_listed_for_all_its_opsets_from_7():
    table = opptool("list").stdout.split("\n\n")[0]
    rows = [line.replace(",", "").split() for line in table.splitlines()]
    first = {(domain, name): int(version) for domain, name, version, *_ in rows}
    missing = [
        (schema.name, schema.since_version)
        for schema in onnx.defs.get_all_schemas_with_history()
        if "training" not in schema.domain
        and first.get((schema.domain or "ai.onnx", schema.name), 999)
        > max(schema.since_version, 1 if schema.domain else 7)
    ]
    assert missing == []


def test_an_unknown_command_is_refused():
    result = opptool("lsit")
    assert result.returncode == 1
    assert "did you mean list?" in result.stderr
