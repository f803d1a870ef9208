wandb: true
project: infogap
entity: null
