"""spark-submit job: runs up to evaluated vectors and the report. Takes the arguments of `corpusvec run`."""

import sys

from corpusvec.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
