#!/bin/sh
# Usage: clean-image.sh FILE
# Prints a line with the image's width, height and orientation, and then the image without its metadata. Only what it
# takes to show it right is kept: orientation and colour space. Exits 1 if the image is at fault.
set -eu
command -v exiftool > /dev/null ||
  { echo "exiftool is missing; install libimage-exiftool-perl or perl-Image-ExifTool." >&2; exit 2; }

# shellcheck disable=SC2016 # ExifTool fills in those names.
exiftool -q -q -all= -tagsFromFile @ -ColorSpaceTags -IFD0:Orientation -o /tmp/clean "$1" \
  -execute -q -q -n -f -p '$ImageWidth $ImageHeight $Orientation' /tmp/clean || exit 1
cat /tmp/clean
