"""The commands' arguments. Modules are imported where they are used, since some take seconds."""
