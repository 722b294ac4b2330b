"""The report as pages: HTML for a browser, and Markdown for a git host."""
