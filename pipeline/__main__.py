"""`python -m pipeline` is the same command as `medvqa-repro`."""

from pipeline.cli import main

if __name__ == "__main__":
    main()
