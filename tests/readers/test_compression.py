import pytest
from backports import zstd

from corpusvec.errors import CorpusvecError
from corpusvec.files.encoding import read_text
from tests.dumps import read_texts, write_file


def compress_with_long_window(content):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    return compressor.compress(content) + compressor.flush()


def test_long_window_zstd(tmp_path):
    file = write_file(tmp_path / "a.zst", compress_with_long_window(b"One.\n") + compress_with_long_window(b"Two.\n"))
    assert read_texts(file) == ["One.", "Two."]
    assert read_text(file) == "One.\nTwo.\n"


@pytest.mark.parametrize(("tail", "cause"), [(b"", "truncated"), (b"not zstd data", "damaged")])
def test_invalid_zstd(tmp_path, tail, cause):
    with pytest.raises(CorpusvecError, match=cause):
        read_texts(write_file(tmp_path / "a.zst", zstd.compress(b"One.\n")[:-2] + tail))
