"""A step of so small a network is a thousand short kernels. A GPU is kept busy only by a graph."""

from collections.abc import Callable, Sequence

import torch

# In these, cuDNN picks its kernels, torch compiles, and the optimisers make their state.
PLAIN_CALLS = 3


def new_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()  # type: ignore[no-untyped-call]


class Replayed:
    """Calls a function as a CUDA graph. It must use the same tensors every time."""

    def __init__(self, function: Callable[[], None], stream: torch.cuda.Stream) -> None:
        self.function, self.stream, self.calls = function, stream, 0
        self.graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        self.calls += 1
        if self.calls <= PLAIN_CALLS:
            return side_by_side([self.function], [self.stream])
        if self.calls == PLAIN_CALLS + 1:
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(
                self.graph, stream=self.stream, capture_error_mode="thread_local"
            ):
                self.function()
        return self.graph.replay()


def side_by_side(
    functions: Sequence[Callable[[], None]], streams: Sequence[torch.cuda.Stream]
) -> None:
    """Each on its own stream, after all that came before and before all that follows."""
    current = torch.cuda.current_stream()
    for function, stream in zip(functions, streams, strict=True):
        stream.wait_stream(current)
        with torch.cuda.stream(stream):
            function()
    for stream in streams:
        current.wait_stream(stream)
