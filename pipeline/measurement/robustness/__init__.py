"""The robustness trial: trained runs on corrupted, shuffled and blank test images."""
