"""The shape of a network, and what follows from it without building one."""

from math import lcm
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from isp.config.documents import Settings
from isp.grid.cfa import CFA
from isp_stages.demosaic import kriging

type Width = Annotated[int, Field(ge=1, le=4096)]
type Blocks = Annotated[int, Field(ge=0, le=64)]
# The spacing of the local RMS's nodes, at half resolution.
RMS_STRIDE = 2


class Architecture(Settings):
    """A U-Net. Each list has one entry for each level, from the finest."""

    kind: Literal["compact", "paper"] = "compact"
    widths: list[Width] = Field(default=[32, 48], min_length=1, max_length=5)
    blocks_down: list[Blocks] = [1, 2]
    blocks_up: list[Blocks] = [2, 0]
    context: Width = 16
    """Channels of the branch that turns local colour and noise into gains."""
    split_first: bool = False
    """Whether the encoder is the cheap one: its 3x3 convolution is two of 2x2, of which only one
    needs floats, and its linear estimate keeps a few components of colour."""
    decoder: Literal[1, 3] = 3
    """The side of the last convolution."""
    normalised: bool = False
    """Whether the core sees detail over its local RMS, so that 8 bits serve shadows as well."""

    @model_validator(mode="after")
    def _one_entry_a_level(self) -> Self:
        if not len(self.widths) == len(self.blocks_down) == len(self.blocks_up):
            raise ValueError("widths, blocks_down and blocks_up must be equally long")
        return self

    def step(self, cfa: CFA) -> int:
        """The sides of the output are multiples of this, from the CFA's origin."""
        return lcm(cell(cfa), 2 ** (len(self.widths) - (self.kind == "paper")))

    def filter_radius(self, cfa: CFA) -> int:
        """The reach of the linear estimate: the input is so many pixels larger on each side."""
        return kriging.margin_for(cfa) if self.kind == "compact" else 0

    def halo(self) -> int:
        """How many pixels into the output the padding reaches. Tiles overlap by as many."""
        levels = list(enumerate(zip(self.blocks_down, self.blocks_up)))
        if self.kind == "paper":
            return 12 + sum(2**level * (4 * down + 5 * up + 1) for level, (down, up) in levels)
        # The first convolution, then the window of the local RMS and its interpolation.
        reach = 1 + self.normalised * (3 * RMS_STRIDE // 2)
        for level, (down, _) in levels:
            reach = (-(-reach // 2) if level else reach) + down
        for up in self.blocks_up[::-1]:
            reach = 2 * (reach + up)
        return reach + self.decoder - 1

    def trims(self, cfa: CFA) -> tuple[int, ...]:
        """How much of the halo each level's way up can do without, in that level's pixels."""
        trims, spare, step = [], self.halo() // 2 - self.decoder // 2, lcm(2, cell(cfa) // 2)
        for up in self.blocks_up[:-1]:
            trims.append(max(spare - up, 0) // step * step)
            spare, step = trims[-1] // 2, 2
        return *trims, 0


def cell(cfa: CFA) -> int:
    """The side of the least even square of whole periods."""
    return lcm(2, *cfa.period)


def standard(cfa: CFA) -> CFA:
    """The phase of a pattern in which its encoder is trained."""
    return CFA.parse(cfa.name) if cfa.name else cfa


def encoder_name(cfa: CFA) -> str:
    return cfa.name or "_".join(cfa.rows)
