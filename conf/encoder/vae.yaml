_target_: infogap.encoders.vae.GaussianEncoder
units: 256
hidden: [512]
lr: 1.0e-3
