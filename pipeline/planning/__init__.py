"""From params.yaml to runs, each named by what it is made of."""
