import subprocess
import sys

import psutil

from denoisemt.cluster.processes import end_session

SLEEP = [sys.executable, "-c", "import time; time.sleep(600)"]


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def test_what_a_killed_driver_left_is_ended_and_nothing_else():
    code = f"import subprocess; print(subprocess.Popen({SLEEP}, process_group=0).pid)"
    options = {"stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", code], **options) as driver:
        orphan = psutil.Process(int(driver.stdout.readline()))
    with subprocess.Popen(SLEEP) as bystander:
        assert is_alive(orphan)
        end_session(driver.pid)
        survived = bystander.poll() is None
        bystander.kill()
    assert survived
    assert not is_alive(orphan)
