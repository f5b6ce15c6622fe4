import random

import pyarrow as pa

from sparkutils.executors import frames


def test_frames_decode_in_any_order():
    rng = random.Random(0)
    values = [(rng.randrange(3), rng.randbytes(rng.randrange(100_000))) for _ in range(100)]
    keys = frames.find_partition_keys(3)
    rows = [*frames.encode_frames(values[:50], keys, sender=0), *frames.encode_frames(values[50:], keys, sender=1)]
    rng.shuffle(rows)
    batch = pa.concat_batches(list(frames.frames_to_batches(iter(rows))))
    assert sorted(frames.decode_frames(frames.batches_to_frames([batch]))) == sorted(values)
