"""All that knows of an earlier stored format. `medvqa-repro upgrade` runs it."""
