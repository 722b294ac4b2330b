"""Reproductions of OTAS and CEDO, two methods for medical visual question answering."""

import sys

from pipeline.moved import Finder

sys.meta_path.insert(0, Finder())
