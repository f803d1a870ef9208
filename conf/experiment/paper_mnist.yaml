# @package _global_
# Section 4: figures 1 to 4.
grids:
  - {dataset: mnist, encoder: "vae,lognormal", lambda: "log:1e-5:1:11", seed: "0,1,2"}
  - {dataset: mnist, encoder: rbm, lambda: "log:1e-5:1e-1:9", seed: "0,1,2"}
