"""spark-submit job: runs up to tokens and the vocabulary. Takes the arguments of `corpusvec run`."""

import sys

from corpusvec.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["run", "--until", "vocabulary", *sys.argv[1:]]))
