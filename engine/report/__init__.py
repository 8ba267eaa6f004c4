"""The timing report of a job, as JSON, CSV or a web page."""
