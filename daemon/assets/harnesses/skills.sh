#!/bin/sh
# Sourced by each launch script, with the driver's name in $harness, to put skills where that CLI looks for them.
