"""The official MCP SDK and conformance suite. Run as a program, this downloads them once."""

import subprocess
import tempfile
from pathlib import Path

from registry import CACHE

PACKAGES = ["@modelcontextprotocol/conformance@0.1.16", "@modelcontextprotocol/sdk@1.32.3"]
FOLDER = CACHE / ("mcp-" + "-".join(package.rsplit("@", 1)[1] for package in PACKAGES))
SUITE = "node_modules/@modelcontextprotocol/conformance/dist/index.js"


def download():
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        unfinished = Path(scratch) / "mcp"
        unfinished.mkdir()
        install = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", unfinished]
        subprocess.run([*install, *PACKAGES], check=True)
        unfinished.rename(FOLDER)


if __name__ == "__main__" and not FOLDER.exists():
    download()
