"""Write the tested object. HDF5 crashes the process when the disk fills up, so it only ever writes to memory."""

from io import BytesIO
from pathlib import Path

import anndata as ad
import h5py

from scsign._data.container import is_mudata
from scsign._types import Container

_H5MU_PREAMBLE = 512


def write_data(data: Container, file: Path) -> None:
    """As `write_h5ad` or `write_h5mu` would, compressed."""
    image = BytesIO()
    if is_mudata(data):
        # The public writer takes only a path.
        from mudata._core.io import _write_h5mu

        with h5py.File(image, "w", userblock_size=_H5MU_PREAMBLE) as hdf5:
            _write_h5mu(hdf5, data, compression="gzip")
            versions = hdf5.attrs["encoding-version"], hdf5.attrs["encoder-version"]
        image.seek(0)
        image.write("MuData (format-version={};creator=muon;creator-version={})".format(*versions).encode())
    else:
        data.strings_to_categoricals()
        with h5py.File(image, "w") as hdf5:
            ad.io.write_elem(hdf5, "/", data, dataset_kwargs={"compression": "gzip"})
    file.write_bytes(image.getvalue())
