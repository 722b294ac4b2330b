"""The loop and the step, which every method shares."""
