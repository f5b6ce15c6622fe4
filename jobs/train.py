"""spark-submit job: runs up to vectors. Takes the arguments of `corpusvec run`."""

import sys

from corpusvec.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["run", "--until", "vectors", *sys.argv[1:]]))
