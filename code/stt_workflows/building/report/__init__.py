"""The report, as JSON, Markdown, HTML and a table in the terminal."""
