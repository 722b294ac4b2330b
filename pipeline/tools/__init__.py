"""What users call beside the stages: predict, score, audit, init and clean."""
