"""NetCDF files. They need xarray, which is optional and so is imported only when one is opened."""

import re

from ..location import Location
from ..request import Request
from ..table import Table
from .format import Format


class NetCdf(Format):
    name, suffixes, options = "NetCDF", (".nc", ".nc4"), ("sample_dims", "table")
    magic = re.compile(rb"CDF[\x01\x02\x05]")

    def open(self, at: Location, files: list[Location], request: Request) -> Table:
        from .field_files import open_netcdf_field

        return open_netcdf_field(files, request)
