"""Time-outs and deadlines: which trials had no response, and when a trial ended."""
