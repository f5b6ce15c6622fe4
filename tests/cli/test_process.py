"""The command as a process: Ctrl-C handling and terminal escaping."""

import json
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest

from corpusvec.cli.main import main
from corpusvec.vectors import Vectors
from sparkutils.executors.processes import is_alive
from tests.corpora import generate_topical_documents, write_documents
from tests.servers import wait_until


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "child_command"),
    [
        (["--master=local[*]"], "SparkSubmit"),
        (["--master=local[*]"], "sparkutils.executors.daemon"),
        ([], "fork_server"),
    ],
)
def test_interrupt_exits_cleanly(tmp_path, options, child_command):
    corpus = write_documents(tmp_path / "corpus.jsonl", generate_topical_documents(100))
    command = [sys.executable, "-m", "corpusvec", "run", "--input", corpus, "--out", tmp_path / "out", *options]
    process = psutil.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )

    def has_child_started():
        for child in process.children(recursive=True):
            with suppress(psutil.Error):
                if child_command in " ".join(child.cmdline()):
                    return True
        return False

    wait_until(has_child_started)
    children = process.children(recursive=True)
    process.send_signal(signal.SIGINT)
    output = process.communicate()[1]
    assert (process.returncode, output.splitlines()[-1]) == (130, "corpusvec: interrupted")
    assert "Traceback" not in output
    assert not list(filter(is_alive, children))


def test_control_characters_are_escaped(tmp_path, capsys):
    word, directory = "b\x1b]0;title\x07\x9b2J\u202e", tmp_path / "v\x1b[2J"
    table = Vectors(["a", word], np.eye(2, dtype=np.float32))
    Vectors(table.words, table.matrix, contexts=table).save(directory)
    for command in "similar a", "contexts a", "similar absent", "status":
        name, *arguments = command.split()
        main([name, str(directory), *arguments])
        assert "".join(capsys.readouterr()).replace("\n", "").replace("\t", "").isprintable()
    assert main(["contexts", str(directory), "a", "--json"]) == 0
    output = capsys.readouterr().out
    assert output.strip().isprintable()
    assert json.loads(output)[1]["context"] == word
