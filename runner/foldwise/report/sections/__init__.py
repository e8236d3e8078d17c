"""The built-in sections of the report. Every module here is imported when a report is drawn."""
