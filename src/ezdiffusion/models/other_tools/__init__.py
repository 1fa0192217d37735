"""Other tools' conventions for the diffusion model."""
