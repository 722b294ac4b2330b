"""Scoring trained runs on corrupted, shuffled and blank test images."""
