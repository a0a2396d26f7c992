import signal

import pytest

CPU_TIMEOUT_SECONDS = 30


@pytest.fixture
def cpu_timeout():
    """Fail a test that hangs. The timer counts CPU time, so machine load does not affect it."""

    def fail_test(signal_number, frame):
        pytest.fail(f"the test exceeded {CPU_TIMEOUT_SECONDS} s of CPU time")

    previous_handler = signal.signal(signal.SIGVTALRM, fail_test)
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_TIMEOUT_SECONDS)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous_handler)
