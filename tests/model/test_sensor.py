"""Whatever belongs to a photosite stays on it, however the frame is moved."""

from dataclasses import fields

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import isp
import rawfiles as rf
from isp.grid.fields import Mesh, Periodic, Product
from isp.grid.masks import SiteMask
from isp.grid.move import Move
from isp.grid.region import Region
from isp.model.sensor import Defects, Levels, Sensor
from isp.ops.geometry import ORIENTATIONS, Reorient

SHAPE = (72, 84)
RAMPS = ("shading", "applied_shading")


class Tracked:
    """Metadata, beside a whole map of each member of its sensor that plain NumPy moves."""

    def __init__(self, rng, block, folder):
        self.rng, self.path = rng, folder / "frame.dng"
        cfa = self.any_phase(block)
        black, exposures = rng.integers(50, 250, 3), rng.choice([1.0, 4.0], (2, 3))
        sites = np.argwhere(rng.random(cfa.period) < rng.choice([0.2, 0.9]))
        listed, missing = rng.random((2, *SHAPE)) < rng.choice([0.01, 0.7])
        repeated = np.zeros(cfa.period, bool)
        repeated[*sites.T] = True
        self.maps = {
            "colours": rf.tiled(cfa.tile, SHAPE),
            "black": np.ones((*SHAPE, 3)) * black,
            "exposures": rf.tiled(exposures, SHAPE),
            "singles": listed | missing,
            "repeated": rf.tiled(repeated, SHAPE),
        }
        meshes = {}
        for name in RAMPS:
            nodes, self.maps[name] = self.ramp(3)
            meshes[name] = (Mesh.spanning(nodes[None, None], SHAPE).on_sites(cfa),)
        tile = rng.uniform(0.9, 1.1, (*cfa.period, 1))
        nodes, slope = self.ramp(1)
        gains, self.maps["block_gains"] = Periodic(tile), rf.tiled(tile[..., 0], SHAPE)
        if rng.random() < 0.5:
            # Slight, since the mean of a block's gains is taken at the block's centre.
            gains = Mesh.spanning(tile[:, :, None, None] * (1 + nodes / 20), SHAPE)
            self.maps["block_gains"] *= 1 + slope[..., 0] / 20
        nodes, variance = self.ramp(1)
        self.maps["noise_map"] = variance[..., 0]
        sensor = Sensor(
            cfa,
            levels=Levels(cfa.pick(black), np.array([4095.0])),
            defects=Defects(np.argwhere(listed), sites),
            missing=SiteMask(np.argwhere(missing)),
            block_gains=gains,
            exposures=exposures,
            noise_map=Mesh.spanning(nodes[None, None], SHAPE),
            **meshes,
        )
        self.meta = isp.Metadata(isp.Domain.CODES, SHAPE, sensor=sensor)

    def any_phase(self, block):
        return isp.CFA.blocks(block).shifted(*self.rng.integers(2 * block, size=2).tolist())

    def ramp(self, channels):
        """Gains on a plane, at 3x4 nodes from edge to edge and at every pixel."""
        base, down, across = self.rng.uniform(0.5, 1, (3, channels))
        nodes = np.linspace(0, 1, 3), np.linspace(0, 1, 4)
        pixels = [(np.arange(size) + 0.5) / size for size in SHAPE]
        return [base + down * y[:, None, None] + across * x[:, None] for y, x in (nodes, pixels)]

    def each_map(self, change):
        self.maps = {name: change(values) for name, values in self.maps.items()}

    def crop(self):
        top, left, *cut = self.rng.integers(min(self.meta.shape) // 10 + 1, size=4).tolist()
        bottom, right = np.subtract(self.meta.shape, cut).tolist()
        self.meta = self.meta.cropped(Region(top, left, bottom, right))
        self.each_map(lambda values: values[top:bottom, left:right])

    def flip(self):
        orientation = int(self.rng.integers(2, 9))
        transpose, *flips = ORIENTATIONS[orientation]
        self.meta = self.meta.moved(Reorient(orientation, self.meta.shape).move)
        axes = tuple(np.flatnonzero(flips))
        self.each_map(lambda values: np.flip(values.swapaxes(0, int(transpose)), axes))

    def retag(self):
        old, shape = self.meta.cfa, self.meta.shape
        cfa = self.any_phase(int(self.rng.integers(old.block, 5)))
        self.meta = self.meta.retagged(cfa, "user")
        # Missing sites count within the tile of the CFA.
        tile = self.maps["repeated"][: old.period[0], : old.period[1]]
        self.maps["repeated"] = rf.tiled(np.pad(tile, (0, cfa.period[0] - len(tile))), shape)
        self.maps["colours"] = rf.tiled(cfa.tile, shape)

    def bin(self):
        block, (top, left) = self.meta.cfa.block, self.meta.cfa.offset
        move = Move.binning(self.meta.shape, block, (top, left))
        if min(move.shape) < 12:
            return
        self.meta, (height, width) = self.meta.moved(move), move.shape
        self.maps["singles"] = self.maps["singles"] | self.maps["repeated"]

        def binned(values):
            whole = values[top : top + height * block, left : left + width * block]
            blocks = whole.reshape(height, block, width, block, *values.shape[2:])
            return blocks.mean((1, 3)) if values.dtype.kind == "f" else blocks.min((1, 3))

        self.each_map(binned)
        self.maps["singles"] &= ~self.maps["repeated"]

    def remosaic(self):
        cfa, shape = self.any_phase(int(self.rng.integers(1, 5))), self.meta.shape
        levels = Levels(white=np.array([4095.0]))  # demosaicking comes after black_level
        self.meta = self.meta.replace(levels=levels).as_rgb().as_mosaic(cfa)
        self.maps |= {"colours": rf.tiled(cfa.tile, shape), "black": np.zeros((*shape, 3))}
        self.maps |= dict.fromkeys(["exposures", "block_gains"], np.ones(shape))
        self.maps |= dict.fromkeys(["singles", "repeated"], np.zeros(shape, bool))

    def write(self):
        isp.write(isp.Frame(np.zeros((*self.meta.shape, 1), np.uint16), self.meta), self.path)
        self.meta = isp.read(self.path).meta
        # A file tells only of what is pending, and lists no place that its tile marks.
        self.maps["applied_shading"] = np.ones((*self.meta.shape, 3))
        self.maps["noise_map"] = np.ones(self.meta.shape)
        self.maps["singles"] = self.maps["singles"] & ~self.maps["repeated"]

    def check(self):
        sensor, shape, maps = self.meta.sensor, self.meta.shape, self.maps

        def assert_holds(field, expected):
            found = np.broadcast_to(field.at(Region.whole(shape).grid)[..., 0], shape)
            if expected.ndim == 3:
                expected = np.take_along_axis(expected, maps["colours"][..., None], 2)[..., 0]
            np.testing.assert_allclose(found, expected, rtol=2e-4)

        exposures = np.ones((1, 1)) if sensor.exposures is None else sensor.exposures
        assert_holds(Periodic(sensor.cfa.tile[..., None]), maps["colours"])
        assert_holds(Periodic(sensor.levels.black), maps["black"])
        assert_holds(Periodic(exposures[..., None]), maps["exposures"])
        assert_holds(sensor.bad_sites(shape), maps["singles"] | maps["repeated"])
        for name in "block_gains", "noise_map":
            assert_holds(getattr(sensor, name) or Product([]), maps[name])
        for name in RAMPS:
            assert_holds(Product(getattr(sensor, name)), maps[name])


@settings(max_examples=60, deadline=None, phases=["generate"], derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**32),
    block=st.integers(1, 4),
    steps=st.lists(
        st.sampled_from(["crop", "flip", "retag", "bin", "remosaic", "write"]),
        min_size=2,
        max_size=6,
    ),
)
def test_any_order_of_moves_keeps_each_member_on_its_photosite(
    tmp_path_factory, seed, block, steps
):
    frame = Tracked(np.random.default_rng(seed), block, tmp_path_factory.getbasetemp())
    for step in steps:
        getattr(frame, step)()
        frame.check()


def test_every_member_of_the_sensor_is_tracked():
    tracked = {"cfa", "cfa_source", "levels", "defects", "missing", "block_gains", "exposures"}
    members = {member.name for member in fields(Sensor)} - {"burst"}  # which no move keeps
    assert members == tracked | {"noise_map", *RAMPS}
