"""The typed schemas of params.yaml and of the plan."""
