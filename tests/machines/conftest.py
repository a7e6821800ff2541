import os
import subprocess
from pathlib import Path

import pytest
from karsa import SOURCE


@pytest.fixture(scope="session")
def debs(tmp_path_factory):
    """The folder with the .deb files: built here, unless KARSA_DEBS names one."""
    if "KARSA_DEBS" in os.environ:
        return Path(os.environ["KARSA_DEBS"])
    folder = tmp_path_factory.mktemp("debs")
    subprocess.run([SOURCE / "debian/build-package", folder], check=True)
    return folder
