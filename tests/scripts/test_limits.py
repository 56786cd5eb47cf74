"""A script past a limit is ended, also if it catches every error, and changes nothing."""

import pytest

STUBBORN = """
write_file("trace", "")
n = 0
while True:
    n += 1
    try:
        {}
    except BaseException:
        pass
"""


@pytest.mark.settings(script_seconds=0.3)
def test_time(agent):
    for step in ("n *= 1", "search_files('x')", "import time; time.sleep(100)"):
        assert "limit of 0.3 seconds" in agent.refused("run_script", code=STUBBORN.format(step))["detail"]
    assert agent.call("run_script", code="1 + 1")["output"] == "2"


@pytest.mark.settings(
    script_memory_bytes=8_000_000, script_output_chars=5000, script_read_files=3, script_write_bytes=9000
)
def test_memory_output_files_and_bytes(agent):
    for number in range(5):
        (agent.root / str(number)).write_text("x")
    (agent.root / "large").write_text("x" * 2_000_001)
    for code, said in [
        ("rows = []\nwhile True:\n    rows.append('x' * 9999 + str(len(rows)))", "8000000 bytes of memory"),
        (STUBBORN.format("print('x')"), "5000 characters"),
        ("a = [1]\nfor _ in range(99):\n    a = [a, a]\na", "5000 characters"),
        (STUBBORN.format("read_text(str(n % 5))"), "3 files"),
        (STUBBORN.format("open('out', 'a').write('x' * 999)"), "9000 bytes"),
        (STUBBORN.format("write_file('out', 'x' * 999)"), "9000 bytes"),
        ("open('large').read()", "2000000 bytes"),
    ]:
        problem = agent.refused("run_script", code=code)
        assert (problem["code"], said in problem["detail"]) == ("script_failed", True), (
            code,
            problem["detail"],
        )


@pytest.mark.settings(max_result_chars=100)
def test_long_output_keeps_its_start_and_its_end(agent):
    output = agent.call("run_script", code="print('start', 'x' * 989, 'end')")["output"]
    assert output.startswith("start")
    assert output.endswith("end\n")
    assert "900 characters were left out" in output


def test_code_that_is_no_script_is_refused(agent):
    for code, expected in [
        (" ", "invalid_argument"),
        ("\0", "invalid_argument"),
        ("1\n" * 60_000, "too_large"),
    ]:
        assert agent.refused("run_script", code=code)["code"] == expected
    assert agent.refused("run_script", code="(" * 9000)["code"] == "script_failed"
