"""The diffusion model: its moments, the EZ equations and its distributions."""
