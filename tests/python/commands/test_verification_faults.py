"""Full disks, signals, closed pipes and input past the limits."""

import errno
import os
import resource
import signal
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import lingauss
from identity_support import (
    PROGRAM,
    fitted,
    new_rows,
    refuse,
    succeed,
    write_archive,
    write_lines,
)

SCORE = "score model --enroll data.ark --test data.ark"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = new_rows(50)
    write_archive("data.ark", range(len(X)), X)
    write_lines("labels", y)
    fitted().save("model")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def statuses_under_limit(limit, size, lines):
    script = f"""
import resource
from lingauss import cli
resource.setrlimit({limit}, ({size}, {size}))
for line in {lines!r}:
    print(cli.run(line.split()))"""
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-B", "-c", script], env=environment, text=True, **PIPES)
    return list(map(int, done.stdout.split())), done.stderr.splitlines()


def test_a_full_disk_leaves_every_earlier_output():
    succeed(f"{SCORE} -o scores")
    random = np.random.default_rng(0)
    np.savez("xvec_transform", mean1=np.zeros(6), lda=random.normal(size=(6, 6)), mean2=np.zeros(6))
    np.savez("plda", mu=np.zeros(6), tr=np.eye(6), psi=np.ones(6))
    succeed("import pyannote . -o imported")
    Path("pairs").write_text("0 1 target\n0 9 nontarget\n")
    Path("plda").write_text("earlier")
    succeed("search model --gallery data.ark --probes data.ark --save-gallery known -o out")
    succeed("eval scores --same-key --report page")
    before = contents()
    lines = [
        "fit joint-bayesian data.ark --labels labels -o model",
        f"{SCORE} -o out",
        "calibrate model --enroll data.ark --test data.ark --trials pairs -o imported",
        "adapt model data.ark -o imported",
        "search model --gallery data.ark --probes data.ark -o out",
        "search model --gallery data.ark --probes data.ark --save-gallery known -o /dev/null",
        "eval scores --same-key --report page",
        "export kaldi model -o .",
        "export pyannote imported -o .",
    ]
    statuses, messages = statuses_under_limit(resource.RLIMIT_FSIZE, 200, lines)
    assert statuses == [1] * len(lines)
    errors = [message for message in messages if message.startswith("lingauss: error")]
    assert [os.strerror(errno.EFBIG) in error for error in errors] == [True] * len(lines)
    assert contents() == before


@contextmanager
def started(line):
    # A shell leaves SIGINT ignored in whatever it runs in the background.
    def restore_interrupts():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen([*PROGRAM, *line.split()], preexec_fn=restore_interrupts, **PIPES) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_a_signal_during_a_write_leaves_the_earlier_file(number, status):
    np.save("many.npy", new_rows(10_000, 1)[0])
    Path("scores").write_text("a b 0.5\n")
    with started("score model --enroll many.npy --test many.npy --threads 1 -o scores") as process:
        while process.poll() is None and not any(path.stat().st_size for path in Path().glob(".scores*")):
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait() == status
        assert b"Traceback" not in process.stderr.read()
    assert Path("scores").read_text() == "a b 0.5\n"
    assert number == signal.SIGKILL or not list(Path().glob(".scores*"))


SIGNALLED = """
import signal, sys
from lingauss import cli
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
status = cli.run(sys.argv[1:])
signal.setitimer(signal.ITIMER_REAL, 0)
sys.exit(status)"""


def test_a_harmless_signal_ends_no_read_or_write():
    os.mkfifo("trials")
    line = f"{SCORE} --trials trials --threads 1 -o -"
    with subprocess.Popen([sys.executable, "-c", SIGNALLED, *line.split()], **PIPES) as process:
        with Path("trials").open("w") as trials:
            time.sleep(0.1)
            trials.write("2 9\n" * 50_000)
        assert process.stdout.read(1) == b"2", process.stderr.read()
        time.sleep(0.1)  # The pipe is full meanwhile.
        assert process.stdout.read().count(b"\n") == 50_000
    assert process.returncode == 0


def test_ctrl_c_ends_the_wait_for_a_list():
    os.mkfifo("trials")
    with started(f"{SCORE} --trials trials -o scores") as process, Path("trials").open("w"):
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert not list(Path().glob("*scores*"))


def test_a_closed_pipe_ends_quietly():
    with started(f"{SCORE} -o -") as process:
        assert process.stdout.readline().startswith(b"0 0 ")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_folder_is_no_output():
    Path("folder").mkdir()
    refuse(f"{SCORE} -o folder", "folder")


def test_input_past_a_limit_is_refused_under_a_memory_cap():
    def size(count):
        return struct.pack("<bi", 4, count)

    fit, info = "fit joint-bayesian {} --labels labels -o out", "info {}"
    cases = [
        ("vector.ark", b"key12 \0BFV " + size(2 * 10**9), fit, "limit"),
        ("negative.ark", b"k \0BFV " + size(-1), fit, "-1 values"),
        ("matrix.ark", b"k \0BDM " + size(10**6) * 2, fit, "limit"),
        ("hollow.ark", b"k \0BDM " + size(16_000) * 2, fit, "cut off"),
        ("columns.ark", b"k [ " + b"1 " * 1_000_001 + b"]", fit, "limit"),
        ("key.ark", b"k" * 5000 + b" [ 1 ]", fit, "limit"),
        ("key.scp", b"k" * 5000 + b" data.ark:2", fit, "limit"),
        ("key.txt", b"k" * 5000 + b" a 1", "eval {} --same-key", "limit"),
        ("line.txt", b"k" * (65 << 20), SCORE + " --trials {} -o out", "limit"),
        ("plda", b"\0B<Plda> DV " + size(2 * 10**9), "import kaldi {} -o out", "limit"),
        ("header", struct.pack("<Q", 2**40) + b"{}", info, "limit"),
        ("hollow", struct.pack("<Q", 10**8) + b"{}", info, "cut off"),
    ]
    for name, content, _, _ in cases:
        Path(name).write_bytes(content)
    lines = [line.format(name) for name, _, line, _ in cases]
    statuses, messages = statuses_under_limit(resource.RLIMIT_AS, 2 * 10**9, lines)
    Path("line.txt").unlink()
    assert statuses == [1] * len(cases)
    for (name, _, _, phrase), message in zip(cases, messages, strict=True):
        assert name in message
        assert phrase in message


def test_work_too_large_for_memory_is_refused_with_its_size_and_a_way_round():
    million = np.zeros((10**6, 6), np.float32)
    with pytest.raises(ValueError, match=r"4000\.0 GB.*search"):
        fitted().score_matrix(million, million)
    wide = lingauss.JointBayesian(trust_input=True).fit(
        np.random.default_rng(0).normal(size=(6, 800_000)), [0, 0, 1, 1, 2, 2]
    )
    for name in ("within_covariance_", "between_covariance_", "A_"):
        with pytest.raises(ValueError, match="GB"):
            getattr(wide, name)
    with pytest.raises(ValueError, match="GB"):
        wide.export("kaldi", "out")
