"""spark-submit job: scores a table of sentence pairs. Takes the arguments of `corpusvec sentences`."""

import sys

from corpusvec.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["sentences", *sys.argv[1:]]))
