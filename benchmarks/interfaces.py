"""Times every command and every interface to a run, as whole processes, on a small and a large corpus."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from benchmarks.timing import CORPUSVEC, WORK_DIRECTORY, list_corpus_files, time_process
from corpusvec.bundled import get_bundled_directory, get_gensim_data_path, get_sample_dump_path
from corpusvec.cli.tables import print_table
from sparkutils.executors.jvm import get_java_home

PYTHON_SCRIPT = "import sys, corpusvec; corpusvec.run(sys.argv[3:], sys.argv[1], lang=sys.argv[2])"


def build_commands(data: Path, inputs: list[Path], lang: str, directory: Path) -> dict[str, list[object]]:
    """Return the command lines by label. They read `inputs` in `lang` and `data`, and write to `directory`."""
    out = directory / "command"
    corpus = ["--lang", lang, "--input", *inputs]
    sts = [data / "es" / "benchmarks" / "sts2014" / f"STS.{part}.wikipedia.txt" for part in ("input", "gs")]
    lexicon = "--lexicon", data / "en" / "lexicons" / "ppdb-xl.txt.gz"
    submit = CORPUSVEC.with_name("spark-submit")
    jobs = get_bundled_directory("jobs")
    table = "--input", *inputs, "--out", directory / "table"
    subcommands: dict[str, list[object]] = {
        "run": [*corpus, "--out", out],
        "run, nothing changed": [*corpus, "--out", out],
        "refresh, of that run": [*corpus, "--out", out],
        "doctor": corpus,
        "text": [*inputs, "--lang", lang],
        "--help": [],
        "status": [out],
        "similar": [out, "de"],
        "analogy": [out, "a", "de", "la"],
        "contexts": [out, "de"],
        "evaluate": [out, get_gensim_data_path("simlex999.txt"), get_gensim_data_path("questions-words.txt")],
        "export": [out, "--format", "word2vec", "-o", directory / "vectors.txt"],
        "coverage": [out, *lexicon],
        "retrofit": [out, *lexicon, "-o", directory / "retrofitted"],
        "compare": [out, directory / "retrofitted", "--files", get_gensim_data_path("simlex999.txt")],
        "diff": [out, directory / "retrofitted"],
        "embed": [out, "--input", *inputs, "--out", directory / "embedded"],
        "export, for model2vec": [out, "--format", "model2vec", "-o", directory / "model2vec"],
        "sts": [out, "--train", *sts, "--test", *sts],
        "sentences": [out, "A casa de la costa", "La villa de Madrid"],
    }
    return {
        "corpusvec.run in Python": [sys.executable, "-c", PYTHON_SCRIPT, directory / "python", lang, *inputs],
        "spark-submit jobs/pipeline.py": [submit, jobs / "pipeline.py", *corpus, "--out", directory / "submitted"],
        "spark-submit jobs/embed.py": [submit, jobs / "embed.py", directory / "submitted", *table],
    } | {name: [CORPUSVEC, name.partition(",")[0], *arguments] for name, arguments in subcommands.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data directory")
    data = parser.parse_args().data
    directory = WORK_DIRECTORY / "interfaces"
    os.environ |= {"JAVA_HOME": get_java_home(), "PYSPARK_PYTHON": sys.executable}
    seconds: dict[str, list[float]] = {}
    for inputs, lang in ([Path(get_sample_dump_path())], "en"), (list_corpus_files(data, "es"), "es"):
        shutil.rmtree(directory, ignore_errors=True)
        for name, command in build_commands(data, inputs, lang, directory).items():
            seconds.setdefault(name, []).append(time_process(*command).seconds)
    print_table(["", "sample dump", "Spanish Wikipedia"], [[name, *times] for name, times in seconds.items()])


if __name__ == "__main__":
    main()
