"""spark-submit job: embeds each record of a corpus. Takes the arguments of `corpusvec embed`."""

import sys

from corpusvec.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["embed", *sys.argv[1:]]))
