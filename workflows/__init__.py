"""The shipped workflow files, and the JSON Schemas for workflows and reports."""
