# @package _global_
# Three encoder families on 5,000 MNIST digits, with no download.
epochs: 20
grids:
  - {encoder: "vae,lognormal", lambda: "log:1e-4:1:5"}
  - {encoder: rbm, lambda: "log:1e-4:1e-1:4"}
