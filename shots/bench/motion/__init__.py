"""`inbetween bench --motion`: measure the linear predictors beside their peers."""
