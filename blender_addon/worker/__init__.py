"""The worker: reads the scene, renders, denoises and finishes frames for the engine."""
