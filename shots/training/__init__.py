"""Train both networks on the clips."""
