"""spark-submit job: runs up to the co-occurrence and SPPMI matrices. Takes the arguments of `corpusvec run`."""

import sys

from corpusvec.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["run", "--until", "sppmi", *sys.argv[1:]]))
