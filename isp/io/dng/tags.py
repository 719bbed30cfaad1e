"""The tags of a DNG, by name and as arrays."""

import struct
from enum import IntEnum
from typing import Any

import numpy as np
import tifffile

from isp.arrays import Floats
from isp.errors import InputError

CFA_PHOTOMETRIC, LINEAR_PHOTOMETRIC = 32803, 34892


class Tag(IntEnum):
    """The codes of the tags that are read or written, by their names in the specification."""

    Orientation = 274
    CFARepeatPatternDim = 33421
    CFAPattern = 33422
    DNGVersion = 50706
    DNGBackwardVersion = 50707
    UniqueCameraModel = 50708
    CFAPlaneColor = 50710
    CFALayout = 50711
    LinearizationTable = 50712
    BlackLevelRepeatDim = 50713
    BlackLevel = 50714
    BlackLevelDeltaH = 50715
    BlackLevelDeltaV = 50716
    WhiteLevel = 50717
    DefaultScale = 50718
    DefaultCropOrigin = 50719
    DefaultCropSize = 50720
    ColorMatrix1 = 50721
    ColorMatrix2 = 50722
    CameraCalibration1 = 50723
    CameraCalibration2 = 50724
    AnalogBalance = 50727
    AsShotNeutral = 50728
    AsShotWhiteXY = 50729
    BaselineExposure = 50730
    DNGPrivateData = 50740
    CalibrationIlluminant1 = 50778
    CalibrationIlluminant2 = 50779
    ActiveArea = 50829
    ColorimetricReference = 50879
    CameraCalibrationSignature = 50931
    ProfileCalibrationSignature = 50932
    ProfileHueSatMapDims = 50937
    ProfileHueSatMapData1 = 50938
    ProfileHueSatMapData2 = 50939
    ProfileToneCurve = 50940
    ForwardMatrix1 = 50964
    ForwardMatrix2 = 50965
    SubTileBlockSize = 50974
    RowInterleaveFactor = 50975
    ProfileLookTableDims = 50981
    ProfileLookTableData = 50982
    OpcodeList1 = 51008
    OpcodeList2 = 51009
    OpcodeList3 = 51022
    NoiseProfile = 51041
    ProfileHueSatMapEncoding = 51107
    ProfileLookTableEncoding = 51108
    BaselineExposureOffset = 51109
    DefaultUserCrop = 51125
    ProfileGainTableMap = 52525
    CalibrationIlluminant3 = 52529
    CameraCalibration3 = 52530
    ColorMatrix3 = 52531
    ForwardMatrix3 = 52532
    IlluminantData1 = 52533
    IlluminantData2 = 52534
    IlluminantData3 = 52535
    ProfileHueSatMapData3 = 52537
    RGBTables = 52543
    ProfileGainTableMap2 = 52544
    ColumnInterleaveFactor = 52547
    ProfileDynamicRange = 52551


class Tags:
    """The tags of a DNG's raw image, and behind them those of the file's first directory."""

    def __init__(self, tiff: tifffile.TiffFile, raw: tifffile.TiffPage) -> None:
        self.tiff, self.byteorder = tiff, tiff.byteorder
        self._found = {tag.code: tag for page in (tiff.pages.first, raw) for tag in page.tags}
        for page in tiff.pages.first, raw:
            self._check_none_dropped(page)

    def __contains__(self, name: str) -> bool:
        return Tag[name] in self._found and self._found[Tag[name]].count > 0

    def data(self, name: str) -> bytes:
        """Return a tag's bytes. tifffile's own values lose half of a long list of rationals."""
        if name not in self:
            return b""
        tag, file = self._found[Tag[name]], self.tiff.filehandle
        if tag.valueoffset + tag.valuebytecount > file.size:
            raise InputError(f"the file is truncated: it ends inside {name}")
        file.seek(tag.valueoffset)
        return file.read(tag.valuebytecount)

    def numbers(self, name: str, default: Any = (), count: int | None = None) -> Floats:
        """Return a tag's values as a flat array, of length `count` if given. 0/0 counts as 0."""
        if name not in self:
            return np.array(default, float)
        kind = self._found[Tag[name]].dataformat
        values = np.frombuffer(self.data(name), self.byteorder + kind[-1].replace("s", "B"))
        values = values.astype(float)
        if kind[0] == "2":
            values = np.divide(
                values[::2], values[1::2], np.zeros(len(values) // 2), where=values[1::2] != 0
            )
        if count is not None and len(values) != count:
            raise InputError(f"{name} has {len(values)} values, where {count} belong")
        if not (abs(values) < 2**32).all():
            raise InputError(f"{name} holds NaN or an absurd value")
        return values

    def integers(self, name: str, default: tuple[int, ...]) -> list[int]:
        """Return a tag's values rounded. There must be as many as in `default`."""
        return [round(value) for value in self.numbers(name, default, len(default))]

    def _check_none_dropped(self, page: tifffile.TiffPage) -> None:
        """tifffile leaves out a tag whose value lies beyond the end of the file."""
        file, layout = self.tiff.filehandle, self.tiff.tiff
        file.seek(page.offset)
        (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
        entries = np.frombuffer(file.read(count * layout.tagsize), self.byteorder + "u2")
        needed = set(Tag) - {Tag.DNGPrivateData}  # most files keep only maker notes there
        for code in set(entries[:: layout.tagsize // 2].tolist()) & needed - set(self._found):
            raise InputError(f"the file is truncated or damaged: {Tag(code).name} cannot be read")
