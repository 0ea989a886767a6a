"""Fixed functions, where all that is left to fit is the distortion's σ, if it has one."""
