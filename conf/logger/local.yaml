# Files in the output folder, and nothing else.
wandb: false
