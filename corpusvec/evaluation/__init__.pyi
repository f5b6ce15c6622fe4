from .benchmark_loader import read_benchmark as read_benchmark
from .benchmark_loader import read_benchmarks as read_benchmarks
from .benchmarks import Benchmark as Benchmark
from .benchmarks import build_similar_vs_related as build_similar_vs_related
from .comparison import Comparison as Comparison
from .comparison import compare as compare
from .scores import Score as Score
from .scores import evaluate as evaluate
