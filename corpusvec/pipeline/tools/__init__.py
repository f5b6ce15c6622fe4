"""Jobs other than a run: environment checks, estimates, sweeps, exports and table jobs."""
