"""Fault injection for the workers of a real cluster."""

# A worker daemon that kills its executor while the first co-occurrence part is partially written.
# It records the path from which pyarrow was imported in a file named "died".
DIE_WHILE_COUNTING = """
import contextlib, os, pathlib, runpy, signal
import pyarrow.parquet as pq

executor, write, died = os.getppid(), pq.ParquetWriter.write_batch, pathlib.Path(__file__).with_name("died")
def write_and_die(writer, batch, **options):
    write(writer, batch, **options)
    if "context_ids" in batch.schema.names:
        with contextlib.suppress(FileExistsError):
            with died.open("x") as marker:
                marker.write(os.path.realpath(pq.__file__))
            os.kill(executor, signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)
pq.ParquetWriter.write_batch = write_and_die
runpy.run_module("pyspark.daemon", run_name="__main__")
"""
