"""The stages of a chunk. Each reads and writes only the job folder, and can be run again."""
