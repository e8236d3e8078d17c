"""One module per subject. Each `Section` that a module here defines becomes part of the report."""
