"""Runs in a guest: the scripted model and the npm registry, on loopback."""

import signal
import sys
from pathlib import Path

import registry
from model import Model

Path("/usr/local/etc/npmrc").write_text(f"registry={registry.serve().url}\n")
Path("/run/model-url").write_text(Model(sys.argv[1]).url)
signal.pause()
