"""`inbetween bench --speed`: where whole jobs spend their time and memory."""
