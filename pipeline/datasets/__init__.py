"""Sources and their readers, which all give one table of samples."""
